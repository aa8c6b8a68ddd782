package answer

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// Clue is what a known phrase in an answer points to. The zero Clue is no phrase.
type Clue struct {
	Words    string         // the phrase, as listed
	Codes    []finding.Code // what it points to, likeliest first
	Mismatch bool           // the verifier ran and the digests differed
	Loose    bool           // the words of a hand-written handler, which may use them for any failure

	phrase phrase
}

// phrase is an entry of phrases.toml, which describes the fields.
type phrase struct {
	Words           []string
	Codes           []finding.Code
	Mismatch, Loose bool
	OrSender        bool `toml:"or_sender"`
	Summary, Fix    string
}

//go:embed phrases.toml
var phrasesFile string

var phrases = sync.OnceValue(func() []phrase {
	return embedded[struct{ Phrase []phrase }](phrasesFile).Phrase
})

// embedded parses a file that ships in the program, so a fault in it is a bug.
func embedded[T any](file string) T {
	var parsed T
	if err := toml.NewDecoder(strings.NewReader(file)).DisallowUnknownFields().Decode(&parsed); err != nil {
		panic(err)
	}
	return parsed
}

// ReadClue returns the first listed phrase that the answer holds.
func ReadClue(resp *wire.Response) Clue {
	said := strings.ToLower(Message(resp))
	for _, p := range phrases() {
		for _, words := range p.Words {
			if strings.Contains(said, strings.ToLower(words)) {
				return Clue{Words: words, Codes: p.Codes, Mismatch: p.Mismatch, Loose: p.Loose, phrase: p}
			}
		}
	}
	return Clue{}
}

// named reports whether the phrase names a cause, and not just a mismatch.
func (c Clue) named() bool { return len(c.Codes) > 0 && !c.Mismatch }
