package scheme

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// fault is a cause for refusing a file that is well-formed TOML.
type fault struct {
	signature int // which [[signature]] table, from 1; 0 for the top of the file
	key       string
	cause     error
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
		if signature == f.signature && name == f.key && name != "" {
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
	line := 1
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decode.Position()
	}
	return fmt.Errorf("%s:%d: %s", filename, line, strings.TrimPrefix(err.Error(), "toml: "))
}
