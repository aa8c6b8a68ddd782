package rewrite

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// ReadPythonBytes undoes PythonBytes. It returns nil for any other text.
func ReadPythonBytes(text string) []byte {
	literal, isBytes := strings.CutPrefix(text, "b")
	if body, rest := readPythonString(literal, true); isBytes && rest == "" {
		return body
	}
	return nil
}

// ReadPythonValue turns the str() of a dict or list back into compact JSON. It returns nil for any other text.
func ReadPythonValue(text string) []byte {
	if !strings.HasPrefix(strings.TrimPrefix(text, "["), "{'") {
		return nil
	}
	words := strings.NewReplacer("True", "true", "False", "false", "None", "null", " ", "")
	var out []byte
	for {
		at := strings.IndexAny(text, `'"`)
		if at < 0 {
			return append(out, words.Replace(text)...)
		}
		out = append(out, words.Replace(text[:at])...)
		var characters []byte
		if characters, text = readPythonString(text[at:], false); characters == nil {
			return nil
		}
		out = append(out, Quote(characters, 0)...)
	}
}

// readPythonString reads the quoted literal that text starts with.
func readPythonString(text string, isBytes bool) (characters []byte, rest string) {
	if text == "" || text[0] != '\'' && text[0] != '"' {
		return nil, ""
	}
	quote, characters := text[0], []byte{}
	for text = text[1:]; text != "" && text[0] != quote; {
		r, _, tail, err := strconv.UnquoteChar(text, quote)
		if err != nil {
			return nil, ""
		}
		if text = tail; isBytes {
			characters = append(characters, byte(r))
		} else {
			characters = utf8.AppendRune(characters, r)
		}
	}
	if text == "" {
		return nil, ""
	}
	return characters, text[1:]
}

// Buffer returns the bytes of a document that is JSON.stringify of a Node Buffer, or nil.
func (j *JSON) Buffer() (body []byte) {
	fields := j.root.children
	if j.root.kind != '{' || len(fields) != 2 || string(fields[0].value.text) != "Buffer" {
		return nil
	}
	for _, item := range fields[1].value.children {
		c, err := strconv.ParseUint(string(item.value.raw), 10, 8)
		if err != nil {
			return nil
		}
		body = append(body, byte(c))
	}
	return body
}
