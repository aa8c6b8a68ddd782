package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"whyhook/internal/testenv"
)

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

func phrase(r *rand.Rand) string {
	return pick(r, "Zoë's <b>plan</b> & more", "請求書 1/2 ✨", `say "hi" 🚀 a+b=c`, "naïve * (x)! ~y/z", "Ελληνικά: a/b, c") + fmt.Sprint(" ", r.IntN(1000))
}

// randomJSON is compact, with about 130 bytes for each line item.
func randomJSON(r *rand.Rand, lines int) string {
	quoted := func() string { return `"` + strings.ReplaceAll(phrase(r), `"`, `\"`) + `"` }
	items := make([]string, lines)
	for i := range items {
		items[i] = fmt.Sprintf(`{"sku":"sku_%x","label":%s,"quantity":%d,"tax":{"rate":%s,"included":%t,"codes":[]}}`,
			r.Uint32(), quoted(), r.IntN(9), pick(r, "7.5", "0.25", "19.0"), r.IntN(2) == 0)
	}
	return fmt.Sprintf(`{"type":"order.paid","id":"evt_%x","created":%d,"data":{"title":%s,"link":"https://a.test/r?x=1&y=é","note":null,"metadata":{},"lines":[%s]}}`,
		r.Uint64(), arrival.Unix(), quoted(), strings.Join(items, ","))
}

func randomForm(r *rand.Rand) string {
	return fmt.Sprintf("To=%%2B1202555%04d&Body=%s&City=&Link=%s", r.IntN(1e4), url.QueryEscape("é * ( "+phrase(r)), url.QueryEscape("https://a.test/~me"))
}

// written is one body as a real library writes it.
type written struct {
	text  string
	lossy bool // what it throws away, such as the key order, cannot be found again
}

// A language writes each line s of its input in several ways. A leading ! marks a lossy one.
type language struct {
	program, flag, script string
	json, form            []string
}

var languages = []language{
	{"node", "-e", `for (const s of require("fs").readFileSync(0, "utf8").trim().split("\n")) for (const x of [%s]) process.stdout.write(x + "\0")`,
		[]string{`JSON.stringify(JSON.parse(s))`, `JSON.stringify(JSON.parse(s), null, 2)`, `JSON.stringify(JSON.parse(s), null, 4)`, `JSON.stringify(JSON.parse(s), null, "\t")`},
		[]string{`querystring.stringify(querystring.parse(s))`, `new URLSearchParams(s).toString()`}},
	{"python3", "-c", "import sys, json\nfrom urllib.parse import *\nfor s in sys.stdin.buffer.read().decode().split('\\n')[:-1]:\n for x in [%s]: sys.stdout.buffer.write((x + '\\0').encode())",
		[]string{`json.dumps(json.loads(s))`, `json.dumps(json.loads(s), ensure_ascii=False)`, `json.dumps(json.loads(s), separators=(',', ':'))`, `json.dumps(json.loads(s), indent=2)`,
			`!json.dumps(json.loads(s), sort_keys=True)`, `!json.dumps(json.loads(s), sort_keys=True, separators=(',', ':'))`},
		[]string{`urlencode(parse_qsl(s, True))`, `urlencode(parse_qsl(s, True), quote_via=quote)`}},
	{"php", "-r", `foreach (explode("\n", trim(stream_get_contents(STDIN))) as $s) { parse_str($s, $form); foreach ([%s] as $x) echo $x, "\0"; }`,
		[]string{`json_encode(json_decode($s))`, `json_encode(json_decode($s, true))`, `json_encode(json_decode($s), JSON_PRETTY_PRINT)`,
			`json_encode(json_decode($s), JSON_UNESCAPED_UNICODE)`, `json_encode(json_decode($s), JSON_UNESCAPED_SLASHES)`},
		[]string{`http_build_query($form)`}},
	{"ruby", "-e", `require "json"; require "uri"; Encoding.default_external = "UTF-8"; STDIN.read.split("\n").each { |s| [%s].each { |x| print x, "\0" } }`,
		[]string{`JSON.parse(s).to_json`, `JSON.pretty_generate(JSON.parse(s))`},
		[]string{`URI.encode_www_form(URI.decode_www_form(s))`}},
}

// writeAll returns, for each body, what the installed languages and Go make of it.
func writeAll(t *testing.T, bodies []string, forms bool) [][]written {
	all := make([][]written, len(bodies))
	for _, l := range languages {
		expressions := l.json
		if forms {
			expressions = l.form
		}
		script := fmt.Sprintf(l.script, strings.ReplaceAll(strings.Join(expressions, ", "), "!", ""))
		command := exec.Command(testenv.Program(t, l.program), l.flag, script)
		command.Stdin = strings.NewReader(strings.Join(bodies, "\n") + "\n")
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v", l.program, err)
		}
		for i, text := range strings.Split(string(output), "\x00")[:len(bodies)*len(expressions)] {
			body := i / len(expressions)
			all[body] = append(all[body], written{text, strings.HasPrefix(expressions[i%len(expressions)], "!")})
		}
	}
	for i, body := range bodies {
		if forms {
			values, _ := url.ParseQuery(body)
			all[i] = append(all[i], written{values.Encode(), true})
			continue
		}
		var parsed any
		var encoded bytes.Buffer
		_ = json.Unmarshal([]byte(body), &parsed)
		_ = json.NewEncoder(&encoded).Encode(parsed)
		raw, _ := json.Marshal(json.RawMessage(body))
		all[i] = append(all[i], written{string(raw), false}, written{encoded.String(), true})
	}
	return all
}
