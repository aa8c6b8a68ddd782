package capture

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"mvdan.cc/sh/v3/syntax"

	"whyhook/internal/text"
)

const (
	prompt = "$ "

	maxScript = 64 << 20 // the parser's tree is many times the size of its text
)

// script is shell source. The parser finds each word's place, but the bytes come
// from the source: it drops CR and NUL, and refuses what is not UTF-8.
type script []byte

// parserInput feeds the parser ASCII of the same length.
type parserInput struct{ io.Reader }

func (in parserInput) Read(into []byte) (int, error) {
	n, err := in.Reader.Read(into)
	for i, c := range into[:n] {
		if c == 0 || c > '~' {
			into[i] = '_'
		}
	}
	return n, err
}

// eachShellCommand reads curl commands as bash would, and evaluates nothing.
func eachShellCommand(file []byte, visit func(command) error) error {
	if len(file) > maxScript {
		return errors.New("a file of curl commands is over the limit of 64 MiB")
	}
	source := script(file)
	if allCRLF(file) && (bytes.Contains(file, []byte("\\\r\n")) || bytes.HasSuffix(file, []byte("\n"))) {
		source = toLF(file) // The whole file was converted, so the body was too.
	} else if !bytes.Contains(file, []byte("\n")) && bytes.Contains(file, []byte("\\\r")) {
		return errOnlyCR
	}
	for stmt, err := range syntax.NewParser(syntax.KeepComments(true)).StmtsSeq(parserInput{bytes.NewReader(source)}) {
		if wrong, ok := errors.AsType[syntax.ParseError](err); ok {
			cause := fmt.Errorf("the command is damaged or cut short: %s", text.Clip(wrong.Text, 100))
			return numbered(source, at(source.from(wrong.Pos), cause))
		} else if err != nil {
			return err
		}
		call, err := source.command(stmt)
		if err == nil {
			for _, comment := range stmt.Comments {
				line, _ := cutLine(source.from(comment.Pos()))
				call.item.readComment(string(line))
			}
			err = visit(call)
		}
		if err != nil {
			return numbered(source, at(source.from(stmt.Pos()), err))
		}
	}
	return nil
}

func (s script) from(pos syntax.Pos) []byte { return s[min(int(pos.Offset()), len(s)):] }

func (s script) text(node syntax.Node) string {
	rest := s.from(node.Pos())
	return string(rest[:max(0, len(rest)-len(s.from(node.End())))])
}

// command reads "curl ...", with a body piped in or its answer piped on.
func (s script) command(stmt *syntax.Stmt) (command, error) {
	var stages []*syntax.Stmt
	for {
		pipe, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if !ok || pipe.Op != syntax.Pipe {
			break
		}
		stages, stmt = append(stages, pipe.Y), pipe.X
	}
	var piped []byte
	for _, stage := range slices.Backward(append(stages, stmt)) {
		words, input, err := s.stage(stage)
		if err != nil {
			return command{}, err
		}
		if input != nil {
			piped = input
		}
		if isCurl(words[0]) {
			return command{args: words[1:], stdin: piped}, nil
		}
		if piped, err = output(words, piped); err != nil {
			return command{}, err
		}
	}
	return command{}, errNotCurl
}

var errNotCurl = errors.New(`this is not a plain curl command; if it continues the line above, end that line with \ and nothing after it`)

// stage returns a simple command's words, and its here-document or here-string.
func (s script) stage(stmt *syntax.Stmt) (words []string, input []byte, err error) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil, nil, errNotCurl
	}
	if stmt.Background {
		return nil, nil, errors.New("an & ends the command early; put quotes around the URL or the body")
	}
	for _, arg := range call.Args {
		word, err := s.word(arg.Parts, "")
		if err != nil {
			return nil, nil, err
		}
		if len(words) > 0 || word+" " != prompt {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return nil, nil, errNotCurl
	}
	for _, redirect := range stmt.Redirs {
		var content string
		switch {
		case redirect.Op == syntax.WordHdoc:
			content, err = s.word(redirect.Word.Parts, "")
			content += "\n"
		case redirect.Op == syntax.Hdoc && redirect.Hdoc != nil:
			content, err = s.hereDocument(redirect)
		default:
			continue
		}
		input = []byte(content)
	}
	return words, input, err
}

func (s script) hereDocument(redirect *syntax.Redirect) (string, error) {
	end := s.text(redirect.Word)
	unquoted := strings.Trim(end, `'"\`)
	var lines []byte
	for line := range bytes.Lines(s.from(redirect.Hdoc.Pos())) {
		if bare, _ := cutLine(line); string(bare) == unquoted {
			break
		}
		lines = append(lines, line...)
	}
	if unquoted != end {
		return string(lines), nil
	}
	_, err := s.word(redirect.Hdoc.Parts, "$`\\")
	return unescape(string(lines), "$`\\"), err
}

// output returns what one of the few commands that only pass on a body would print.
func output(words []string, input []byte) ([]byte, error) {
	is := func(count int, start ...string) bool {
		return len(words) == count && slices.Equal(words[:len(start)], start)
	}
	switch {
	case is(1, "cat") && input != nil:
		return input, nil
	case is(2, "base64", "--decode"), is(2, "base64", "-d"):
		body, err := base64.StdEncoding.DecodeString(string(input))
		if err != nil {
			return nil, fmt.Errorf("the body is damaged: %w", err)
		}
		return body, nil
	case is(2, "echo"):
		return []byte(words[1] + "\n"), nil
	case is(3, "echo", "-n"), is(3, "printf", "%s"):
		return []byte(words[2]), nil
	case slices.Contains([]string{"cat", "base64", "echo", "printf"}, words[0]):
		return nil, fmt.Errorf("the body comes from %s, and whyhook runs nothing; put the body in the command, or save the raw request", words[0])
	}
	return nil, errNotCurl
}

// word joins a word's parts. A backslash escapes the characters in escapable, or any if that is "".
func (s script) word(parts []syntax.WordPart, escapable string) (string, error) {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(unescape(s.text(part), escapable))
		case *syntax.SglQuoted:
			_, inner, _ := strings.Cut(strings.TrimSuffix(s.text(part), "'"), "'")
			if part.Dollar {
				inner = unescapeC(inner)
			}
			word.WriteString(inner)
		case *syntax.DblQuoted:
			if _, err := s.word(part.Parts, ""); err != nil {
				return "", err
			}
			_, inner, _ := strings.Cut(strings.TrimSuffix(s.text(part), `"`), `"`)
			word.WriteString(unescape(inner, "$`\\\""))
		default:
			return "", at(s.from(part.Pos()), errors.New("the command has a variable or a substitution, and whyhook evaluates none; put its value there, in single quotes"))
		}
	}
	return word.String(), nil
}

func unescape(source, escapable string) string {
	var plain strings.Builder
	for {
		before, after, found := strings.Cut(source, `\`)
		plain.WriteString(before)
		switch {
		case !found:
			return plain.String()
		case strings.HasPrefix(after, "\n"), strings.HasPrefix(after, "\r\n"):
			_, after, _ = strings.Cut(after, "\n")
		case after != "" && (escapable == "" || strings.Contains(escapable, after[:1])):
			plain.WriteByte(after[0])
			after = after[1:]
		default:
			plain.WriteByte('\\')
		}
		source = after
	}
}

// unescapeC reads the inside of $'...'. Unlike bash it keeps NUL and joins
// surrogate pairs, since a browser that writes them means just that.
func unescapeC(source string) string {
	var plain strings.Builder
	for {
		before, after, found := strings.Cut(source, `\`)
		plain.WriteString(before)
		if !found || after == "" {
			return plain.String()
		}
		const letters, meant = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
		if i := strings.IndexByte(letters, after[0]); i >= 0 {
			plain.WriteByte(meant[i])
			source = after[1:]
		} else if value, rest, ok := cutNumber(after, "", 8, 3); ok {
			plain.WriteByte(byte(value))
			source = rest
		} else if value, rest, ok := cutNumber(after, "x", 16, 2); ok {
			plain.WriteByte(byte(value))
			source = rest
		} else if value, rest, ok := cutCodePoint(after); ok {
			plain.WriteRune(value)
			source = rest
		} else {
			plain.WriteByte('\\')
			source = after
		}
	}
}

func cutCodePoint(source string) (rune, string, bool) {
	first, rest, ok := cutNumber(source, "u", 16, 4)
	if !ok {
		return cutNumber(source, "U", 16, 8)
	}
	if second, afterPair, paired := cutNumber(rest, `\u`, 16, 4); paired && utf16.IsSurrogate(first) {
		return utf16.DecodeRune(first, second), afterPair, true
	}
	return first, rest, true
}

// cutNumber reads prefix and then as many digits as there are, up to most.
func cutNumber(source, prefix string, base, most int) (value rune, rest string, ok bool) {
	source, ok = strings.CutPrefix(source, prefix)
	for digits := min(most, len(source)); ok && digits > 0; digits-- {
		if number, err := strconv.ParseUint(source[:digits], base, 31); err == nil {
			return rune(number), source[digits:], true
		}
	}
	return 0, "", false
}
