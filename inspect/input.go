// Package inspect judges a request's signature against the secrets in sight,
// and explains a failure by recomputing it. It does no I/O.
package inspect

import (
	"time"

	"whyhook/tunnel/wire"
)

// Secret is a value that may be a signing secret, and where it was found.
type Secret struct {
	Value      string
	Name       string // its variable, or ""
	Origin     string // "--secret", a file's path or "environment"
	Configured bool   // named by a --secret flag; otherwise a candidate
}

// Label says where the secret came from. It never holds the value.
func (s Secret) Label() string {
	switch {
	case s.Name == "" && s.Origin == "":
		return "the given secret"
	case s.Name == "":
		return s.Origin
	case s.Origin == "":
		return s.Name
	case s.Origin == "environment":
		return s.Name + " in the environment"
	}
	return s.Name + " in " + s.Origin
}

// String is Label, so that formatting a Secret cannot leak it.
func (s Secret) String() string { return s.Label() }

// Input is a request and what is known of its arrival.
type Input struct {
	Request     *wire.Request
	URL         string        // the whole public URL, query included
	At          time.Time     // when it arrived
	URLGuessed  bool          // URL was made up from Host: nobody gave the public one
	ClockOffset time.Duration // this machine's clock minus the relay's
	Masked      []string      // for an import: what share or export masked
	FromFile    bool          // an editor may have added a final newline or changed line ends
}
