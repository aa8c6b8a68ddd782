package scheme

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const acme = `name = "Acme"

[[signature]]
in = "header.X-Acme-Signature"
`

func TestBadFilesNameTheLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                              ":1: there is no [[signature]]",
		"name = \"Acme\nrank = 1":                       ":1: ",
		"name = \"Acme\"\nlike = \"strype\"":            ":2: unknown provider \"strype\": did you mean stripe",
		"\ntimeout = \"soon\"":                          ":2: \"soon\" is not a length of time",
		"\ntimeout = 5":                                 ":2: ",
		"\ntime = { unit = \"ms\" }":                    ":2: unknown unit",
		"\nevent = \"json.type\"":                       ":2: event needs a list",
		"\n\nkeys = [{ decode = \"b64\" }]":             ":3: unknown decoding",
		"\ndetect = [\"cookie.a\"]":                     ":2: \"cookie.a\" is not a place",
		"slug = \"A b\"":                                ":1: slug",
		"\xff\xfen\x00":                                 ":1: the file is UTF-16",
		"\n[[signature]]\nencoding = \"hex\"":           ":2: say where",
		acme + `hash = "sha1"`:                          ":5: unknown key \"signature.hash\"",
		acme + `algorithm = "hmac-sha3"`:                ":5: unknown algorithm",
		acme + `algorithm = "sha256"`:                   ":5: anyone can compute",
		acme + `encoding = "base32"`:                    ":5: unknown encoding",
		acme + `content = "{ts}.{body}"`:                ":5: unknown part {ts}",
		acme + `content = "{body"`:                      ":5: \"{body\" has a { with no }",
		acme + `content = "body"`:                       ":5: content signs nothing",
		acme + `content = "{timestamp}{body}"`:          ":5: content holds {timestamp}",
		acme + `format = "v1="`:                         ":5: format must hold",
		acme + `format = "t={timestamp},v={signature}"`: ":5: format field",
		acme + `routine = "mine"`:                       ":5: unknown routine",
		acme + "[[sample]]\nheaders = [\"no colon\"]":   ":6: \"no colon\" is not a header line",
		"time = { window = \"5m\" }\n" + acme:           ":1: a window needs a timestamp",
	} {
		if _, err := Parse("acme.toml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "acme.toml"+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAUsersFileWorksAsSavedOnWindows(t *testing.T) {
	s := must(Parse("schemes/Acme.toml", []byte("\ufeff"+strings.ReplaceAll(acme, "\n", "\r\n"))))
	if s.Slug != "acme" || accepts(Builtin().With(s), signedSample(s), testTime, secretFor(s, 0)) != s {
		t.Errorf("%s does not verify", s.Slug)
	}
}

func TestAUsersFileReplacesOrExtendsABuiltInOne(t *testing.T) {
	for _, name := range []string{"stripe.toml", "mine.toml"} {
		s := must(Parse(name, []byte("like = \"stripe\"\nkeys = [{ decode = \"hex\" }]")))
		registry := Builtin().With(s)
		if must(registry.Find(s.Slug)) != s || accepts(registry, signedSample(s), testTime, secretFor(s, 0)) != s {
			t.Errorf("%s is not used", name)
		}
	}
}

func TestEverySchemeIsPrintedAsAFileThatReadsBack(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme) {
		if again := must(Parse("copy.toml", []byte(s.TOML()))); again.Describe() != s.Describe() {
			t.Errorf("%s\nbecame\n%s", s.Describe(), again.Describe())
		}
		if len(s.Env) == 0 || s.SecretAt == "" || confidenceWords[s.Confidence] == "" {
			t.Errorf("incomplete:\n%s", s.Describe())
		}
	})
}

func TestTheManualListsEveryScheme(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/providers.md")))
	for _, s := range Builtin().All() {
		algorithm := s.rules[0].Algorithm.String()
		if r := s.rules[0]; r.JWT != nil {
			algorithm = "JWT " + r.JWT.algorithmName(r.Algorithm)
		} else if r.routine.algorithm != nil {
			algorithm = "by key"
		}
		row := fmt.Sprintf("| `%s` | %s | %s | `%s` | %s |\n", s.Slug, s.Name, algorithm, s.Env[0], s.Confidence)
		if !strings.Contains(manual, row) {
			t.Errorf("missing: %s", row)
		}
	}
	for _, example := range strings.Split(manual, "```toml\n")[1:] {
		example, _, _ = strings.Cut(example, "```")
		if _, err := Parse("example.toml", []byte(example)); err != nil {
			t.Error(err)
		}
	}
}

func FuzzSchemeFile(f *testing.F) {
	for _, s := range Builtin().All() {
		f.Add(s.TOML())
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("fuzzed.toml", []byte(text))
		if err != nil {
			return
		}
		s.Describe()
		req, err := s.Compose(testURL, "", nil)
		if err != nil {
			return
		}
		_, _ = s.Harmless(req) // An error is fine; a panic is not.
		if signed, err := s.Sign(Message{req, testURL}, "c2VjcmV0", testTime); err == nil {
			if accepts(Builtin().With(s), Message{signed, testURL}, testTime, "b3RoZXIgb25l") != nil {
				t.Error("a key that never signed is accepted")
			}
		}
	})
}
