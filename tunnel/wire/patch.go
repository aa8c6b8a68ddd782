package wire

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Op is the part of a request that a patch changes.
type Op string

// The changes that can be made to a request.
const (
	OpTarget       Op = "target"
	OpSetHeader    Op = "set-header"
	OpAddHeader    Op = "add-header"
	OpRemoveHeader Op = "remove-header"
	OpBody         Op = "body"
	OpRequest      Op = "request"
)

// Patch is one stated change to a request. Every other byte stays as it was.
type Patch struct {
	Op    Op     `json:"op"`
	Name  string `json:"name,omitempty"`
	Value []byte `json:"value,omitempty"`
	Why   string `json:"why,omitempty"`
}

// SetTarget replaces the path and query.
func SetTarget(target string) Patch { return Patch{Op: OpTarget, Value: []byte(target)} }

// SetHeader replaces the first such field's value in place and drops its repeats, or adds the field.
func SetHeader(name, value string) Patch {
	return Patch{Op: OpSetHeader, Name: name, Value: []byte(value)}
}

// AddHeader adds a field after the others.
func AddHeader(name, value string) Patch {
	return Patch{Op: OpAddHeader, Name: name, Value: []byte(value)}
}

// RemoveHeader drops every field of this name.
func RemoveHeader(name string) Patch { return Patch{Op: OpRemoveHeader, Name: name} }

// SetBody replaces the body, and frames it with Content-Length.
func SetBody(body []byte) Patch { return Patch{Op: OpBody, Value: body} }

// SetRequest replaces the whole request.
func SetRequest(raw []byte) Patch { return Patch{Op: OpRequest, Value: raw} }

// Because returns the patch with the reason that users are shown.
func (p Patch) Because(why string) Patch {
	p.Why = why
	return p
}

// String names what the patch changes and why. It leaves out the value, which may be a credential.
func (p Patch) String() string {
	what := map[Op]string{
		OpTarget:       "path changed",
		OpSetHeader:    p.Name + " set",
		OpAddHeader:    p.Name + " added",
		OpRemoveHeader: p.Name + " removed",
		OpBody:         "body replaced",
		OpRequest:      "request replaced",
	}[p.Op]
	if p.Why == "" {
		return what
	}
	return what + " (" + p.Why + ")"
}

// Patches lists, in order, what With has changed since the request was read.
// Applying them to that request gives these bytes again.
func (r *Request) Patches() []Patch { return r.patches }

// With returns the request with the patches applied, and remembers them.
func (r *Request) With(patches ...Patch) (*Request, error) {
	if len(patches) == 0 {
		return r, nil
	}
	if len(patches) == 1 && patches[0].Op == OpTarget {
		return r.withTarget(patches[0])
	}
	lines, rest, err := r.patched(patches)
	if err != nil {
		return nil, err
	}
	patched, err := ParseRequestHead(join(lines, nil))
	if err != nil {
		return nil, err
	}
	patched.raw, patched.rest, patched.patches = nil, rest, slices.Concat(r.patches, patches)
	if err := patched.checkRest(); err != nil {
		return nil, err
	}
	return patched, nil
}

// withTarget parses nothing again. Every delivery through a relay that routes by path comes this way.
func (r *Request) withTarget(patch Patch) (*Request, error) {
	patched := *r
	patched.Target, patched.patches = string(patch.Value), append(slices.Clip(r.patches), patch)
	if err := checkRequestLine(r.Method, patched.Target); err != nil {
		return nil, err
	}
	end := bytes.IndexByte(r.head, '\r') - len(" ") - len(r.Proto)
	patched.raw, patched.head = nil, bytes.Join([][]byte{r.head[:end-len(r.Target)], patch.Value, r.head[end:]}, nil)
	if len(patched.head) > MaxHead {
		return nil, ErrHeadTooLarge
	}
	return &patched, nil
}

// HeadWith is With for the head alone: the result has no body, and r need not have one.
func (r *Request) HeadWith(patches ...Patch) (*Request, error) {
	lines, _, err := r.patched(patches)
	if err != nil {
		return nil, err
	}
	return ParseRequestHead(join(lines, nil))
}

func (r *Request) patched(patches []Patch) (lines []string, rest []byte, err error) {
	lines, rest = r.split()
	for _, patch := range patches {
		if lines, rest, err = patch.apply(lines, rest); err != nil {
			return nil, nil, err
		}
	}
	return lines, rest, nil
}

// split returns the head's lines, and the bytes that follow the head.
func (r *Request) split() ([]string, []byte) {
	return strings.Split(string(r.head[:len(r.head)-len(crlf+crlf)]), crlf), r.rest
}

func (p Patch) apply(lines []string, rest []byte) ([]string, []byte, error) {
	switch p.Op {
	case OpTarget:
		parts := strings.Split(lines[0], " ")
		lines[0] = parts[0] + " " + originIn(parts[1]) + string(p.Value) + " " + parts[2]
		return lines, rest, checkRequestLine(parts[0], string(p.Value))
	case OpSetHeader:
		if strings.EqualFold(p.Name, "Host") { // A whole URL as the target would overrule it.
			lines[0] = strings.Replace(lines[0], originIn(strings.Split(lines[0], " ")[1]), "", 1)
		}
		field := Field{p.Name, string(p.Value)}
		return setField(lines, field), rest, field.check()
	case OpAddHeader:
		field := Field{p.Name, string(p.Value)}
		return append(lines, field.line()), rest, field.check()
	case OpRemoveHeader:
		return removeField(lines, p.Name), rest, nil
	case OpBody:
		return withLength(lines, len(p.Value)), p.Value, nil
	case OpRequest:
		replacement, err := ParseRequest(p.Value)
		if err != nil {
			return nil, nil, err
		}
		lines, rest = replacement.split()
		return lines, rest, nil
	}
	return nil, nil, fmt.Errorf("unknown patch %q", p.Op)
}

func named(name string) func(line string) bool {
	return func(line string) bool {
		return len(line) > len(name) && line[len(name)] == ':' && strings.EqualFold(line[:len(name)], name)
	}
}

// setField keeps the place, letter case and leading space of the field that it replaces.
func setField(lines []string, field Field) []string {
	at := slices.IndexFunc(lines, named(field.Name))
	if at < 0 {
		return append(lines, field.line())
	}
	old := strings.TrimLeft(lines[at][len(field.Name)+1:], " \t")
	lines[at] = strings.TrimSuffix(lines[at], old) + field.Value
	return append(lines[:at+1], removeField(lines[at+1:], field.Name)...)
}

func removeField(lines []string, name string) []string {
	return slices.DeleteFunc(lines, named(name))
}

func join(lines []string, rest []byte) []byte {
	return bytes.Join([][]byte{[]byte(strings.Join(lines, crlf)), rest}, []byte(crlf+crlf))
}
