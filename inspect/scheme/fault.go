package scheme

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// fault is a cause for refusing a file that is well-formed TOML.
type fault struct {
	signature int // which [[signature]] table, from 1; 0 for the top of the file
	key       string
	value     string // if set, finds the line better than key
	cause     error
}

// checkNames refuses a value that is not one of those that its key can take.
func (f *file) checkNames() *fault {
	var faults []*fault
	for _, key := range f.Keys {
		faults = append(faults, oneOf("decoding", key.Decode, decodings...))
	}
	if f.Time != nil {
		faults = append(faults, oneOf("unit", f.Time.Unit, units...))
	}
	for _, table := range f.Signatures {
		faults = append(faults, oneOf("encoding", table.Encoding, Encodings...), oneOf("encoding", table.OrEncoding, Encodings...),
			oneOf("use", table.Use, useLegacy, useCopy))
		if table.JWT != nil {
			faults = append(faults, oneOf("encoding", table.JWT.BodyEncoding, Encodings...))
		}
	}
	return cmp.Or(faults...)
}

func oneOf[T ~string](what string, name T, known ...T) *fault {
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	return &fault{value: string(name), cause: fmt.Errorf("unknown %s %q: use one of %v", what, name, known)}
}

// line finds the key at fault, or failing that the start of its table.
func (f *fault) line(source string) int {
	found, signature := 1, 0
	for i, line := range strings.Split(source, "\n") {
		name, _, _ := strings.Cut(line, "=")
		name = strings.TrimSpace(name)
		if strings.HasPrefix(name, "[[signature]]") {
			if signature++; signature == f.signature {
				found = i + 1
			}
		}
		quoted := f.value != "" && strings.Contains(strings.ReplaceAll(line, "'", `"`), `"`+f.value+`"`)
		if quoted || signature == f.signature && strings.Trim(name, "[]") == f.key && name != "" {
			return i + 1
		}
	}
	return found
}

func syntaxError(filename, source string, err error) error {
	if strings.HasPrefix(source, "\xff\xfe") || strings.HasPrefix(source, "\xfe\xff") {
		return fmt.Errorf("%s:1: the file is UTF-16: save it as UTF-8", filename)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: unknown key %q", filename, line, strings.Join(first.Key(), "."))
	}
	line, cause := 1, strings.TrimPrefix(err.Error(), "toml: ")
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decode.Position()
	} else if quoted, err := strconv.QuotedPrefix(cause); err == nil {
		// A number or a boolean in place of text is reported with no position.
		before, _, _ := strings.Cut(strings.ReplaceAll(source, " ", ""), "="+strings.Trim(quoted, `"`))
		line += strings.Count(before, "\n")
	}
	// The decoder's words for a value of the wrong type are about Go.
	if strings.HasPrefix(cause, "cannot decode TOML") || strings.HasPrefix(cause, "cannot store") {
		key, _, _ := strings.Cut(strings.Split(source, "\n")[line-1], "=")
		cause = strings.TrimSpace(key) + " needs " + kindWanted(cause)
	}
	return fmt.Errorf("%s:%d: %s", filename, line, cause)
}

func kindWanted(cause string) string {
	_, goType, _ := strings.Cut(cause, " of type ")
	switch {
	case strings.HasPrefix(goType, "[]") || goType == "scheme.places" || goType == "scheme.conditions":
		return `a list, such as ["a", "b"]`
	case goType == "bool":
		return "true or false"
	case goType == "string":
		return "text in quotes"
	}
	return "another kind of value"
}
