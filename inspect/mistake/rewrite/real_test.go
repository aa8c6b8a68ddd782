package rewrite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"whyhook/internal/testenv"
)

// awkward holds what tells serializers apart.
const awkward = `{ "z": "Café <a href='/x'>&=+ 🎉 \u00e9 \/ \u2028 \u007f \u0001\b\f\n\t\"\\ #{x}", "it": "it's",
 "10": 1, "2": [], "01": {}, "a": {"0": "x", "1": null, "0": "y"}, "z": ["again é/<", true, false, [[]]],
 "text": "Café <a href='/x'>&=+ 🎉 \u00e9 \/ \u2028 \u007f \u0001\u001b\b\f\n\t\"\\ #{x}",
 "numbers": [0, -0.0, 10.0, 1.50, 1e3, 1E-7, 0.0001, 0.00001, 0.000001, 1e15, 1e16, 1e17, 1.5e20, 1e21, 1.25e25,
  9007199254740993, 12345678901234567890, -7, 123456789.125] }`

const awkwardForm = "b=a+b%2Bc&a=%2A%28x%29%21%27%7E-_.%2F%3A%40%2C%C3%A9&blank=&z=1"

// A runtime evaluates expressions over the input s, and prints the results with a NUL after each.
type runtime struct {
	program, flag, prelude, each string
}

var (
	node   = runtime{"node", "-e", `const s = require("fs").readFileSync(0, "utf8");`, `process.stdout.write(%s + "\0");`}
	python = runtime{"python3", "-c", "import sys, json\nfrom urllib.parse import *\ns = sys.stdin.buffer.read().decode()\n", "sys.stdout.buffer.write((%s + '\\0').encode())\n"}
	php    = runtime{"php", "-r", `$s = stream_get_contents(STDIN); parse_str($s, $form);`, `echo %s, "\0";`}
	ruby   = runtime{"ruby", "-e", `require "json"; require "uri"; Encoding.default_external = "UTF-8"; s = STDIN.read;`, `print(%s, "\0");`}
)

// check runs each named expression for real and compares it with the model of that name.
func (r runtime) check(t *testing.T, input string, models map[string][]byte, expressions map[string]string) {
	t.Run(r.program, func(t *testing.T) {
		script, names := r.prelude, []string{}
		for name, expression := range expressions {
			script += fmt.Sprintf(r.each, expression)
			names = append(names, name)
		}
		command := exec.Command(testenv.Program(t, r.program), r.flag, script)
		command.Stdin = strings.NewReader(input)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		for i, actual := range bytes.Split(output, []byte{0})[:len(names)] {
			if !bytes.Equal(actual, models[names[i]]) {
				t.Errorf("%s\nreal  %s\nmodel %s", names[i], actual, models[names[i]])
			}
		}
	})
}

func jsonModels(t *testing.T, input string) map[string][]byte {
	doc := mustParse(t, input)
	models := map[string][]byte{"bytes": PythonBytes([]byte(input)), "quoted": Quote([]byte(input), 0)}
	for _, serializer := range Serializers() {
		models[serializer.Name] = doc.Write(serializer.Style)
	}
	for _, printer := range Printers() {
		models[printer.Name] = doc.Print(printer)
	}
	return models
}

func TestJSONModelsMatchTheRealLanguages(t *testing.T) {
	models := jsonModels(t, awkward)
	node.check(t, awkward, models, map[string]string{
		"JavaScript's JSON.stringify":                     `JSON.stringify(JSON.parse(s))`,
		"JavaScript's JSON.stringify with an indent of 2": `JSON.stringify(JSON.parse(s), null, 2)`,
		"JavaScript's JSON.stringify with a tab indent":   `JSON.stringify(JSON.parse(s), null, "\t")`,
		"quoted": `JSON.stringify(s)`,
	})
	python.check(t, awkward, models, map[string]string{
		"Python's json.dumps":                                       `json.dumps(json.loads(s))`,
		"Python's json.dumps with ensure_ascii=False":               `json.dumps(json.loads(s), ensure_ascii=False)`,
		"Python's json.dumps with compact separators and sort_keys": `json.dumps(json.loads(s), separators=(",", ":"), sort_keys=True)`,
		"Python's json.dumps with indent=4":                         `json.dumps(json.loads(s), indent=4)`,
		"Python's str() of the parsed body":                         `str(json.loads(s))`,
		"bytes":                                                     `str(s.encode())`,
	})
	php.check(t, awkward, models, map[string]string{
		"PHP's json_encode":                                    `json_encode(json_decode($s))`,
		"PHP's json_encode of an associative array":            `json_encode(json_decode($s, true))`,
		"PHP's json_encode with JSON_UNESCAPED_UNICODE":        `json_encode(json_decode($s), JSON_UNESCAPED_UNICODE)`,
		"PHP's json_encode with unescaped slashes and Unicode": `json_encode(json_decode($s), JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES)`,
		"PHP's json_encode with JSON_PRETTY_PRINT":             `json_encode(json_decode($s), JSON_PRETTY_PRINT)`,
		"PHP's json_encode with JSON_PRESERVE_ZERO_FRACTION":   `json_encode(json_decode($s), JSON_PRESERVE_ZERO_FRACTION)`,
	})
	ruby.check(t, awkward, models, map[string]string{"Ruby's to_json": `JSON.parse(s).to_json`})
}

// Ruby's pretty printer and to_s changed between versions; one of the models must be the installed one.
func TestRubyVersionsAreModelled(t *testing.T) {
	input := strings.ReplaceAll(awkward, `\u007f`, "")
	models := jsonModels(t, input)
	for _, expression := range []string{"JSON.pretty_generate(JSON.parse(s))", "JSON.parse(s).to_s"} {
		command := exec.Command(testenv.Program(t, "ruby"), ruby.flag, ruby.prelude+"print "+expression)
		command.Stdin = strings.NewReader(input)
		actual, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		found := false
		for name, model := range models {
			found = found || strings.HasPrefix(name, "Ruby") && bytes.Equal(model, actual)
		}
		if !found {
			t.Errorf("no model writes %s:\n%s", expression, actual)
		}
	}
}

func TestGoModelsMatchEncodingJSON(t *testing.T) {
	models := jsonModels(t, awkward)
	var parsed any
	if err := json.Unmarshal([]byte(awkward), &parsed); err != nil {
		t.Fatal(err)
	}
	var encoded, compacted, indented bytes.Buffer
	marshalled, _ := json.Marshal(parsed)
	pretty, _ := json.MarshalIndent(parsed, "", "  ")
	raw, _ := json.Marshal(json.RawMessage(awkward))
	_ = json.NewEncoder(&encoded).Encode(parsed)
	_ = json.Compact(&compacted, []byte(awkward))
	_ = json.Indent(&indented, []byte(awkward), "", "  ")
	for name, actual := range map[string][]byte{
		"Go's json.Marshal of a map":         marshalled,
		"Go's json.MarshalIndent of a map":   pretty,
		"Go's json.Marshal of a RawMessage":  raw,
		"Go's json.Encoder on a map":         encoded.Bytes(),
		"Go's json.Compact":                  compacted.Bytes(),
		"Go's json.Indent":                   indented.Bytes(),
		"Go's fmt.Sprint of the parsed body": fmt.Append(nil, parsed),
	} {
		if !bytes.Equal(actual, models[name]) {
			t.Errorf("%s\nreal  %s\nmodel %s", name, actual, models[name])
		}
	}
}

func TestFormModelsMatchTheRealLanguages(t *testing.T) {
	form := ParseForm([]byte(awkwardForm))
	models := map[string][]byte{"json": form.JSON().Write(Style{Layout: Compact})}
	for _, encoder := range FormEncoders() {
		models[encoder.Name] = form.Encode(encoder)
	}
	const whatwg = "URLSearchParams, or Java's or Ruby's form encoder"
	node.check(t, awkwardForm, models, map[string]string{
		"Node's querystring.stringify": `querystring.stringify(querystring.parse(s))`,
		whatwg:                         `new URLSearchParams(s).toString()`,
		"json":                         `JSON.stringify(querystring.parse(s))`,
	})
	python.check(t, awkwardForm, models, map[string]string{
		"Python's urlencode": `urlencode(parse_qsl(s, keep_blank_values=True))`,
		"Python's urlencode after parse_qsl, which drops blank values": `urlencode(parse_qsl(s))`,
	})
	php.check(t, awkwardForm, models, map[string]string{
		"PHP's http_build_query":                    `http_build_query($form)`,
		"qs.stringify, or another RFC 3986 encoder": `http_build_query($form, "", "&", PHP_QUERY_RFC3986)`,
	})
	ruby.check(t, awkwardForm, models, map[string]string{whatwg: `URI.encode_www_form(URI.decode_www_form(s))`})
	values, _ := url.ParseQuery(awkwardForm)
	if model := models["Go's url.Values.Encode, or Rails' to_query"]; values.Encode() != string(model) {
		t.Errorf("real %s, model %s", values.Encode(), model)
	}
}
