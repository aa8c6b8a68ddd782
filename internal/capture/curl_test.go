package capture

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"whyhook/internal/testenv"
	"whyhook/internal/text"
	"whyhook/tunnel/wire"
)

func TestCurlAsToolsWriteIt(t *testing.T) {
	const url, headers = `'https://a.test/hooks?a=%2f'`, ` -H 'content-type: application/json' -H 'X-Signature: t=1,v1=ab' `
	postman := "curl --location " + url + " \\\n--header 'content-type: application/json' \\\n--header 'X-Signature: t=1,v1=ab' \\\n--data " + quote(sampleBody)
	windows := `curl ^"https://a.test/hooks?a=^%^2f^" ^
  -H ^"content-type: application/json^" ^
  -H ^"X-Signature: t=1,v1=ab^" ^
  --data-raw ^"^{^

  ^\^"name^\^": ^\^"Zo^ë's ^\^\^\^"caf^é^\^\^\^" 😀 100^%^!^\^"^

^}^"`
	for name, file := range map[string]string{
		"Chrome":          "curl " + url + " \\\n " + headers + "\\\n" + `  --data-raw $'{\n  "name": "Zoë\'s \\"café\\" 😀 100%\u0021"\n}' --compressed ;`,
		"Firefox":         "curl " + url + " -X POST" + headers + `--data-raw $'{\n  "name": "Zo\u00eb\'s \\"caf\xc3\xa9\\" \ud83d\ude00 100%\041"\n}'`,
		"Safari":          "curl " + url + " \\\n-X 'POST'" + headers + "--data-binary " + quote(sampleBody),
		"Postman":         postman,
		"saved as CR LF":  "\ufeff" + crlf(postman+"\n"),
		"with a prompt":   "#!/bin/sh\n$ curl -sSXPOST --max-time 5 --url " + url + headers + "-d" + quote(sampleBody) + " | jq .",
		"double quotes":   "curl " + url + headers + `-d "{` + "\n" + `  \"name\": \"Zoë's \\\"café\\\" 😀 100%!\"` + "\n" + `}"`,
		"piped":           "printf %s " + quote(sampleBody) + " | curl " + url + headers + "--data-binary @-",
		"here-document":   "curl " + url + headers + "-H 'Content-Length: 43' --data-binary @- <<'E'\n" + sampleBody + "\nE\n",
		"Chrome for cmd":  windows,
		"cmd, with CR LF": crlf(windows),
	} {
		got := mustRead(t, file, 1)[0]
		if string(got.Request.Raw()) != sample || got.URL != "https://a.test/hooks?a=%2f" {
			t.Errorf("%s: got %q at %s", name, got.Request.Raw(), got.URL)
		}
	}
}

func TestWindowsQuoting(t *testing.T) {
	for file, want := range map[string]string{
		`curl.exe "http://a.test" --data-raw "{""a"":""b&c\n""}"`:    `{"a":"b&c\n"}`,
		"curl http://a.test ^\n -d \"{\\\"a\\\":\\\"b\\\\n\\\"}\"":   `{"a":"b\\n"}`,
		`curl ^"http://a.test^" -d ^"^\^"a^\^\n^\^" ^& b^" & curl a`: `"a\n" & b`,
	} {
		if items, err := Read("file", []byte(file)); err != nil || string(items[0].Request.Body()) != want {
			t.Errorf("%s: got %v, %v", file, items, err)
		}
	}
}

// runInBash runs commands with the real curl, and returns what reached a server on loopback.
func runInBash(t *testing.T, commands func(origin string) string) (script string, got *wire.Request) {
	t.Helper()
	testenv.Program(t, "curl")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	received := make(chan *wire.Request, 1)
	go func() {
		defer close(received)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if req, err := wire.ReadRequest(bufio.NewReader(conn)); err == nil {
			received <- req
			_, _ = conn.Write(wire.NewResponse(204, nil, nil).Raw())
		}
	}()
	script = commands("http://" + listener.Addr().String())
	bash := exec.Command(testenv.Program(t, "bash"))
	bash.Dir, bash.Stdin = t.TempDir(), strings.NewReader(script)
	bash.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + bash.Dir}
	if output, err := bash.CombinedOutput(); err != nil {
		t.Fatalf("%.500s: %v\n%s", script, err, output)
	}
	if left, _ := os.ReadDir(bash.Dir); len(left) > 0 {
		t.Fatalf("%.500s: ran a sender's text", script)
	}
	return script, <-received
}

func TestExportedCurlSendsTheSameRequest(t *testing.T) {
	const hostile = "'\"`touch a`$(touch b);!!\\"
	head := "POST /a/../{b,c}?d[]='$(touch${IFS}c)' HTTP/1.1\r\nHost: a.test\r\nX-A: " + hostile + "\r\nX-B: \xff\t" + hostile + "\r\nX-C:\r\n"
	requests := []string{
		"GET /é#a HTTP/1.1\r\nHost: a.test\r\n\r\n", "HEAD / HTTP/1.1\r\nHost: a.test\r\n\r\n", "`id` / HTTP/1.1\r\nHost: a.test\r\n\r\n",
	}
	for _, body := range []string{
		"", sampleBody + "\n", hostile, "@file", "@-", "a\x00b", "\x1b]0;a\a\r\n\xff", "\nEND_OF_BODY\ntouch d\n\t", strings.Repeat("0123456789", 120_000),
	} {
		requests = append(requests, sized(head, body))
	}
	for _, raw := range requests {
		want := parse(t, raw)
		script, got := runInBash(t, func(origin string) string {
			return written(t, Curl, Item{Request: want, URL: origin, Masked: []string{"\ntouch e"}})
		})
		if got == nil || !sameRequest(got, want) || text.Block(script) != script {
			t.Errorf("%.600s: got %.300v", script, got)
		}
		if back := mustRead(t, script, 1)[0].Request; !sameRequest(back, want) {
			t.Errorf("%.600s: read as %.300q", script, back.Raw())
		}
	}
}

func TestCurlIsReadAsCurlSendsIt(t *testing.T) {
	for _, options := range []string{
		`-d a=1 -d 'b=2' --data-urlencode 'c=x&y/é' -u me:pw -b k=v -e http://b.test/`,
		`-G -d a=1 --data-urlencode =b/c`,
		"-X PUT --data-raw @a\\ b\\\n'\r\n\xff'\"\\a\\$\\\nc\"$'\\e\\101\\q'",
		"--data-binary @- <<E\n\\$a \\\\ \\n\nE",
		"-d @- <<<'a\nb'",
	} {
		script, sent := runInBash(t, func(origin string) string { return "curl " + origin + "/in -A agent -H 'Accept: a' " + options + "\n" })
		got := mustRead(t, script, 1)[0].Request
		same := got.Method == sent.Method && strings.EqualFold(got.Target, sent.Target) && string(got.Body()) == string(sent.Body()) && len(got.Header) == len(sent.Header)
		for _, field := range sent.Header {
			same = same && got.Header.Get(field.Name) == field.Value
		}
		if !same {
			t.Errorf("%s: got %q, but curl sent %q", options, got.Raw(), sent.Raw())
		}
	}
}
