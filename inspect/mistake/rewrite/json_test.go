package rewrite

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) *JSON {
	t.Helper()
	doc, err := ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestSerializersThatAreNotInstalled(t *testing.T) {
	wantWritten(t, `{"type":{"type":1,"data":1e21},"data":"2027-01-04T18:00:00.120+01:00"}`, map[string]string{
		"Jackson's writeValueAsString of a HashMap": `{"data":"2027-01-04T18:00:00.120+01:00","type":{"type":1,"data":1.0E21}}`,
		"Newtonsoft's SerializeObject":              `{"type":{"type":1,"data":1E+21},"data":"2027-01-04T17:00:00.12+00:00"}`,
		"orjson's dumps":                            `{"type":{"type":1,"data":1e+21},"data":"2027-01-04T18:00:00.120+01:00"}`,
	})
	wantWritten(t, `{"b":"é<'=\"/🎉","a":[1,1e7],"n":null,"at":"2027-01-02T03:04:05.100Z","e":{}}`, map[string]string{
		"Gson's toJson of a Map":       `{"b":"é\u003c\u0027\u003d\"/🎉","a":[1.0,1.0E7],"at":"2027-01-02T03:04:05.100Z","e":{}}`,
		"System.Text.Json's Serialize": `{"b":"\u00E9\u003C\u0027=\u0022/\uD83C\uDF89","a":[1,1e7],"n":null,"at":"2027-01-02T03:04:05.100Z","e":{}}`,
		"Newtonsoft's SerializeObject": `{"b":"é<'=\"/🎉","a":[1,10000000.0],"n":null,"at":"2027-01-02T03:04:05.1Z","e":{}}`,
		"Jackson's pretty printer":     "{\n  \"b\" : \"é<'=\\\"/🎉\",\n  \"a\" : [ 1, 1.0E7 ],\n  \"n\" : null,\n  \"at\" : \"2027-01-02T03:04:05.100Z\",\n  \"e\" : { }\n}",
	})
}

func wantWritten(t *testing.T, input string, want map[string]string) {
	t.Helper()
	doc := mustParse(t, input)
	for name, text := range want {
		at := slices.IndexFunc(Serializers(), func(s Serializer) bool { return s.Name == name })
		if got := doc.Write(Serializers()[at].Style); string(got) != text {
			t.Errorf("%s\n got %s\nwant %s", name, got, text)
		}
	}
}

func TestGuessesRestoreWhatWasThrownAway(t *testing.T) {
	for rewritten, original := range map[string]string{
		`{"a":[],"b":[],"c":[{"a":[]}]}`:  `{"a":{},"b":[],"c":[{"a":{}}]}`,
		`{"n":2,"price":10,"tax":1.5}`:    `{"n":2,"price":10.00,"tax":1.50}`,
		`{"a":1,"b":{"x":1,"y":2},"c":3}`: `{"c":3,"a":1,"b":{"y":2,"x":1}}`,
	} {
		doc := mustParse(t, rewritten)
		guesses := slices.Concat(doc.EmptyListGuesses(), doc.DecimalGuesses(), doc.OrderGuesses(100))
		if !slices.ContainsFunc(guesses, func(g Guess) bool { return string(doc.Write(Style{Layout: Compact, Guess: g})) == original }) {
			t.Errorf("no guess turns %s into %s", rewritten, original)
		}
	}
}

func TestParseRefusesWhatItCannotModel(t *testing.T) {
	for _, text := range []string{"", "{", `{"a":1} x`, `{"a":1}{}`, `{1:2}`, `[1,]`, `{"a"}`, `[}`, "\"\xff\""} {
		if _, err := ParseJSON([]byte(text)); err == nil {
			t.Errorf("%q was read as JSON", text)
		}
	}
	for _, text := range []string{strings.Repeat("[", 100_000), "[" + strings.Repeat("0,", maxValues) + "0]"} {
		if _, err := ParseJSON([]byte(text)); !errors.Is(err, ErrTooComplex) {
			t.Errorf("got %v for %.10s…", err, text)
		}
	}
}

func TestIndentingDeepJSONIsBounded(t *testing.T) {
	deep := strings.Repeat("[", 250) + strings.Repeat("0,", 5000) + "0" + strings.Repeat("]", 250)
	if out := mustParse(t, deep).Write(Style{Layout: Indented("    ")}); out != nil {
		t.Errorf("wrote %d bytes for %d", len(out), len(deep))
	}
}
