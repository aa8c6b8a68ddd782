package capture

import (
	"bytes"
	"errors"
	"strings"
)

// A command for Windows is read twice: by cmd.exe, whose escape is ^, and then
// by curl's C runtime, which splits it at spaces and quotes.

// isForCmd looks at the first line, and only before any single quote, where a body for bash could start.
func isForCmd(file []byte) bool {
	line, _ := cutLine(skipPreamble(file, nil))
	line = bytes.TrimSpace(line)
	beforeQuote, _, hasQuote := bytes.Cut(line, []byte("'"))
	return bytes.Contains(beforeQuote, []byte(` ^"`)) ||
		bytes.HasSuffix(line, []byte("^")) && (!hasQuote || bytes.Contains(beforeQuote, []byte(`"`))) ||
		bytes.Contains(beforeQuote, []byte(` "{""`))
}

func eachCmdCommand(file []byte, visit func(command) error) error {
	for rest := file; ; {
		var call command
		start := skipPreamble(rest, &call.item)
		if len(start) == 0 {
			return nil
		}
		var line string
		line, rest = cutCmdLine(start)
		// Browsers open each argument with ^" and double every backslash, not just those before a quote.
		words, err := splitWindows(line, bytes.Contains(start[:len(start)-len(rest)], []byte(` ^"`)))
		switch {
		case err != nil:
		case len(words) == 0:
		case !isCurl(words[0]):
			err = errors.New("this is not a curl command; if it continues the line above, end that line with ^")
		default:
			call.args = words[1:]
			err = visit(call)
		}
		if err != nil {
			return at(start, err)
		}
	}
}

// cutCmdLine reads up to a line end or an &, and undoes the carets.
func cutCmdLine(data []byte) (string, []byte) {
	var line strings.Builder
	next := func() byte {
		if bytes.HasPrefix(data, []byte("\r\n")) {
			data = data[1:]
		}
		c := data[0]
		data = data[1:]
		return c
	}
	for quoted := false; len(data) > 0; {
		c := next()
		switch {
		case c == '\n', c == '&' && !quoted:
			return line.String(), data
		case c == '"':
			quoted = !quoted
		case c == '^' && !quoted && len(data) > 0:
			// After a line end, the caret escapes the next line's first character, even another line end.
			if c = next(); c == '\n' && len(data) > 0 {
				if data[0] == '^' {
					continue
				}
				c = next()
			}
		}
		line.WriteByte(c)
	}
	return line.String(), nil
}

func splitWindows(line string, doubled bool) ([]string, error) {
	var (
		words          []string
		word           strings.Builder
		quoted, inWord bool
	)
	for line += " "; line != ""; {
		afterSlashes := strings.TrimLeft(line, `\`)
		slashes := len(line) - len(afterSlashes)
		c := afterSlashes[0]
		line = afterSlashes[1:]
		escaped := c == '"' && slashes%2 == 1
		if c == '"' {
			slashes /= 2
		} else if doubled {
			slashes = (slashes + 1) / 2
		}
		word.WriteString(strings.Repeat(`\`, slashes))
		switch {
		case c == '"' && !escaped && quoted && strings.HasPrefix(line, `"`):
			word.WriteByte('"')
			line = line[1:]
		case c == '"' && !escaped:
			quoted, inWord = !quoted, true
		case (c == ' ' || c == '\t') && !quoted:
			if inWord || word.Len() > 0 {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		default:
			word.WriteByte(c)
		}
	}
	if quoted {
		return nil, errors.New("the command is damaged or cut short: a quote is not closed")
	}
	return words, nil
}
