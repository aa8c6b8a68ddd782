package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whyhook/inspect"
)

// Loaders disagree on "$", "#" and backslashes, and the libraries return one
// reading and give up on a whole file at its first odd line. whyhook cannot know
// which loader the handler uses, so it keeps each reading of each line.

// maxExpansion bounds the bytes that references add to one file's values.
const maxExpansion = maxFile

var (
	assignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:export[ \t\x{a0}]+)?([\pL_][\pL\d_.-]*)(?:[ \t]*=|:[ \t])[ \t]*`)
	})
	// A blank line, a comment, or a name alone, which Docker and shells pass through.
	noAssignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:#.*|(?:export[ \t]+)?\w+[ \t]*|set [-+]a|)$`)
	})
)

// readEnvFile returns every value that it could read, the last definition first,
// even when it also returns an error.
func readEnvFile(path string) ([]inspect.Secret, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, err
	}
	return parseEnv(path, text)
}

func parseEnv(origin, text string) ([]inspect.Secret, error) {
	var (
		found    []inspect.Secret
		firstErr error
		scope    = scope{values: make(map[string]string), room: maxExpansion}
	)
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for number := 1; text != ""; {
		name, value, rest, err := cutStatement(text)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("line %d: %w", number, err)
		}
		if name != "" {
			for _, reading := range slices.Backward(scope.define(name, value)) {
				found = append(found, inspect.Secret{Value: reading, Name: name, Origin: origin})
			}
		}
		number += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	slices.Reverse(found)
	return found, firstErr
}

// typed is a value as it stands in the file, less its quotes.
type typed struct {
	text  string
	quote byte // or 0
}

// cutStatement reads one line, or several if a quote spans them. Its errors hold none of the text.
func cutStatement(text string) (name string, value typed, rest string, err error) {
	text = strings.TrimLeft(text, " \t\ufeff\u00a0")
	line, rest, _ := strings.Cut(text, "\n")
	match := assignment().FindStringSubmatch(line)
	switch {
	case match == nil && noAssignment().MatchString(line):
		return "", typed{}, rest, nil
	case match == nil:
		return "", typed{}, rest, errors.New("not NAME=value; to leave it out, start it with #")
	}
	name, start := match[1], len(match[0])
	bare := strings.TrimRight(line[start:], " \t")
	if bare == "" || !strings.ContainsAny(bare[:1], "\"'`") {
		return name, typed{text: bare}, rest, nil
	}
	quote := bare[0]
	if inner, after, ok := cutQuoted(text[start+1:], quote); ok {
		return name, typed{inner, quote}, after, nil
	}
	switch last := strings.LastIndexByte(bare, quote); last {
	case 0:
		err = fmt.Errorf("the quote that opens the value of %s is not closed", name)
	case len(bare) - 1: // Quotes within quotes, as around JSON.
		return name, typed{bare[1:last], quote}, rest, nil
	}
	return name, typed{text: bare}, rest, err
}

// cutQuoted reads up to a closing quote that only a comment may follow.
func cutQuoted(text string, quote byte) (inner, rest string, ok bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case quote:
			after, rest, _ := strings.Cut(text[i+1:], "\n")
			after = strings.TrimSpace(after)
			return text[:i], rest, after == "" || after[0] == '#'
		}
	}
	return "", "", false
}

// scope is what "$NAME" can refer to.
type scope struct {
	values map[string]string
	room   int
}

// define returns the different readings of a value, the likeliest first.
func (s *scope) define(name string, value typed) []string {
	plain, others := value.text, []string{value.text}
	switch value.quote {
	case 0:
		plain = withoutComment(value.text)
		beforeHash, _, _ := strings.Cut(value.text, "#")
		others = []string{cmp.Or(strings.TrimSpace(beforeHash), plain), value.text}
	case '"':
		if strings.Contains(plain, `\`) {
			plain = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`).Replace(plain)
		}
	}
	readings := []string{plain}
	if value.quote != '\'' && strings.Contains(plain, "$") {
		if expanded, deliberate := s.expand(plain); deliberate {
			readings = []string{expanded, plain}
		} else if expanded != "" {
			readings = append(readings, expanded)
		}
	}
	for _, other := range others {
		if !slices.Contains(readings, other) {
			readings = append(readings, other)
		}
	}
	s.values[name] = readings[0]
	return readings
}

// expand also reports whether every "$" was escaped or named something, and so was meant.
func (s *scope) expand(text string) (expanded string, deliberate bool) {
	deliberate = true
	pieces := strings.Split(text, `\$`)
	for i, piece := range pieces {
		if strings.LastIndex(piece, "${") > strings.LastIndex(piece, "}") {
			return "", false
		}
		pieces[i] = os.Expand(piece, func(reference string) string {
			name, fallback, hasFallback := strings.Cut(reference, ":-")
			value, ok := s.values[name]
			if !ok {
				value, ok = os.LookupEnv(name)
			}
			if s.room -= len(value); s.room < 0 || !ok && !hasFallback {
				deliberate = false
				return ""
			}
			return cmp.Or(value, fallback)
		})
	}
	return strings.Join(pieces, "$"), deliberate
}

func withoutComment(text string) string {
	if strings.HasPrefix(text, "# ") {
		return ""
	}
	for _, space := range []string{" ", "\t", "\u00a0"} {
		text, _, _ = strings.Cut(text, space+"#")
	}
	return strings.TrimRight(text, " \t")
}
