// Package finding holds what whyhook concludes about a delivery: the verdict
// on its signature, and findings with their evidence.
package finding

import "slices"

// Verdict is whyhook's own check of a signature.
type Verdict string

// The verdicts.
const (
	Pass      Verdict = "pass"
	Fail      Verdict = "fail"
	Unchecked Verdict = "unchecked" // no secret, or no scheme recognised
)

// Side is where a fault lies.
type Side string

// The sides.
const (
	Wire    Side = "wire"    // the request, and the secret that whyhook holds
	Handler Side = "handler" // the user's code
)

// Certainty claims only what was shown.
type Certainty string

// The certainties.
const (
	Proven   Certainty = "proven" // recomputed, or shown by experiment with a control
	Likely   Certainty = "likely" // read from a status, an error text or another clue
	Narrowed Certainty = "narrowed"
	Unknown  Certainty = "unknown"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Finding is a conclusion with its evidence. No field ever holds a secret, and
// only Diff and Experiments may hold bytes of the payload, so that a report
// can leave those out.
type Finding struct {
	Code      Code      `json:"code"`
	Side      Side      `json:"side"`
	Certainty Certainty `json:"certainty"`
	Severity  Severity  `json:"severity"`
	Summary   string    `json:"summary"` // one sentence that stands alone
	Evidence  string    `json:"evidence"`
	Fix       string    `json:"fix"`

	Diff        *Diff        `json:"diff,omitempty"`
	Experiments []Experiment `json:"experiments,omitempty"`
}

// Experiment is one request that a probe or an audit sent, and what came back.
type Experiment struct {
	Label   string `json:"label"`
	Control bool   `json:"control,omitempty"`
	Status  int    `json:"status"`           // 0 for no answer
	Answer  string `json:"answer,omitempty"` // a short excerpt, or why none came
	Attempt int    `json:"attemptNumber,omitempty"`
}

// Diff shows two forms of the same bytes around their first difference.
type Diff struct {
	LeftLabel  string `json:"leftLabel"`
	RightLabel string `json:"rightLabel"`
	Offset     int    `json:"offset"` // of the first byte that differs, in the whole forms
	Start      int    `json:"start"`  // of Left and Right, in the whole forms
	Left       []byte `json:"left"`
	Right      []byte `json:"right"`
}

// NewDiff keeps a window of both forms. It returns nil if they are equal.
func NewDiff(leftLabel string, left []byte, rightLabel string, right []byte) *Diff {
	const before, window = 256, 2048
	offset := 0
	for offset < min(len(left), len(right)) && left[offset] == right[offset] {
		offset++
	}
	if offset == len(left) && offset == len(right) {
		return nil
	}
	start := max(0, offset-before)
	return &Diff{
		LeftLabel: leftLabel, RightLabel: rightLabel, Offset: offset, Start: start,
		Left:  slices.Clone(left[start:min(len(left), start+window)]),
		Right: slices.Clone(right[start:min(len(right), start+window)]),
	}
}

// Sort puts the gravest and surest findings first, and otherwise keeps their order.
func Sort(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.rank() - b.rank() })
}

func (f Finding) rank() int {
	return 4*slices.Index([]Severity{Error, Warning, Note}, f.Severity) +
		slices.Index([]Certainty{Proven, Likely, Narrowed, Unknown}, f.Certainty)
}

// AnyError reports whether a finding has severity Error.
func AnyError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}
