package store

import (
	"time"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// State is how far a delivery, or an attempt, has got.
type State string

// The states.
const (
	Pending   State = "pending"
	Delivered State = "delivered"
	Failed    State = "failed"
	Blocked   State = "blocked"
)

// Kind is why an attempt was made.
type Kind string

// The kinds of attempt.
const (
	Forward Kind = "forward"
	Retry   Kind = "retry"
	Replay  Kind = "replay"
	Probe   Kind = "probe"
)

// Party is who answered the sender with 2xx, and so has the delivery.
type Party string

// The parties. The zero Party is nobody.
const (
	ByHandler Party = "handler"
	ByWhyhook Party = "whyhook"
	ByRelay   Party = "relay"
	ByChannel Party = "channel"
)

// The sources of deliveries besides the tunnel's.
const (
	SourceSend   = "send"
	SourceTest   = "test"
	SourceImport = "import"
)

// Delivery is one received request, less its body, and what became of it.
type Delivery struct {
	ID         int64
	ReceivedAt time.Time
	Source     string
	Handover   []byte // unique where set: a second Add with it makes no second record
	Origin     string // the scheme and host that the sender posted to, if known
	Prefix     string // the relay's part of the path
	Head       []byte
	BodySize   int
	EndpointID int64
	Detail     Detail

	Judgement
	ArrivalVerdict finding.Verdict
	Repeats        int64 // the first delivery with this event id, if it is not this one
	Conflict       bool  // that one had another body

	Progress
	Findings Findings
	Attempts []Attempt
}

// Originated reports a delivery that whyhook made up as its provider would.
func (d *Delivery) Originated() bool { return d.Source == SourceSend || d.Source == SourceTest }

// Detail holds what few deliveries need.
type Detail struct {
	URL         string        `json:"url,omitempty"`       // the public URL, where Origin and the target do not give it
	Host        string        `json:"host,omitempty"`      // --host
	Forwarded   bool          `json:"forwarded,omitempty"` // X-Forwarded-* are added
	Resign      bool          `json:"resign,omitempty"`    // listen --resign
	ClockOffset time.Duration `json:"clockOffset,omitempty"`
	Masked      []string      `json:"masked,omitempty"`   // before it was imported
	FromFile    bool          `json:"fromFile,omitempty"` // imported from hand-saved text
	Undated     bool          `json:"undated,omitempty"`  // imported from a file that does not say when it arrived
	Handshake   bool          `json:"handshake,omitempty"`
}

// Judgement is what verifying a delivery found.
type Judgement struct {
	Provider  string
	EventType string
	EventID   string
	Verdict   finding.Verdict
	Stale     bool // the digest matched and the timestamp did not
	Searched  bool // the search for mistakes has run, or had nothing to find
}

// Progress is the part of a delivery that attempts change.
type Progress struct {
	State          State
	Target         string
	AcknowledgedBy Party
	InLine         bool      // held, to be sent in order once the handler's port opens
	NextAttemptAt  time.Time // of a scheduled retry
	Resets         int       // quick tries used since a handler closed without an answer
	Retries        int       // scheduled tries used

	// The attempt that decided State.
	Deciding int
	Status   int
	Latency  time.Duration

	revision int64
}

// Owed reports whether whyhook will try the delivery again by itself.
func (p Progress) Owed() bool { return p.InLine || !p.NextAttemptAt.IsZero() }

// FindingSet names one of a delivery's stored lists of findings.
type FindingSet int

// The stored lists.
const (
	OnArrival FindingSet = iota // explains the verdict on arrival
	Later                       // explains a later verdict
	Notes                       // what whyhook did with the delivery
	Probed
)

// Findings holds each stored list. A list that was never stored is nil.
type Findings [4][]finding.Finding

// Attempt is one sending of a delivery to a handler.
type Attempt struct {
	Number   int
	Kind     Kind
	QueuedAt time.Time
	Latency  time.Duration
	Status   int // 0: no answer
	Target   string
	Answer   []byte // the raw answer; List loads it only for the deciding attempt
	AttemptDetail
}

// AttemptDetail holds what few attempts need.
type AttemptDetail struct {
	Patches   []wire.Patch `json:"patches,omitempty"` // applied to the delivery, they give what was sent
	ErrorCode string       `json:"errorCode,omitempty"`
	Error     string       `json:"error,omitempty"` // one line that is safe to show
	AnswerCut bool         `json:"answerCut,omitempty"`
	Label     string       `json:"label,omitempty"` // what a probe tried
	By        string       `json:"by,omitempty"`    // who asked for it
	Reason    string       `json:"reason,omitempty"`
	// ImportedPatches names the patches of an attempt that was made elsewhere.
	ImportedPatches []string `json:"importedPatches,omitempty"`
	// Cautions are what whyhook knew, before sending, that a verifier would object to.
	Cautions []finding.Finding `json:"cautions,omitempty"`
}
