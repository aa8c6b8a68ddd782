package cli

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"whyhook/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"whyhook": func() { os.Exit(Main(os.Args[1:])) }})
}

const handlerSecret = "the-handlers-own-secret"

// githubHandler verifies as GitHub documents it, except that /compacts first takes the spaces out of the JSON.
func githubHandler(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var compact bytes.Buffer
	if r.URL.Path == "/compacts" && json.Compact(&compact, body) == nil {
		body = compact.Bytes()
	}
	mac := hmac.New(sha256.New, []byte(handlerSecret))
	mac.Write(body)
	switch {
	case r.URL.Path == "/busy":
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.Header.Get("X-Hub-Signature-256") != fmt.Sprintf("sha256=%x", mac.Sum(nil)):
		http.Error(w, "bad signature", http.StatusUnauthorized)
	}
}

func TestCommands(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use a POSIX shell and signals")
	}
	handler := httptest.NewServer(http.HandlerFunc(githubHandler))
	t.Cleanup(handler.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HANDLER", handler.Listener.Addr().String())
			env.Setenv("GITHUB_WEBHOOK_SECRET", handlerSecret)
			env.Setenv("WHYHOOK_HOME", env.WorkDir+"/home")
			env.Setenv("HOME", env.WorkDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS ARGS... runs whyhook and checks its exit status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "0"
				if err := ts.Exec("whyhook", args[1:]...); err != nil {
					got = strings.TrimPrefix(err.Error(), "exit status ")
				}
				if got != args[0] {
					ts.Fatalf("exit status %s, want %s", got, args[0])
				}
			},
			// await FILE PATTERN waits for a match, and puts its first group in $MATCH.
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				testenv.Eventually(scriptFailure{t, ts}, args[1], func() bool {
					data, _ := os.ReadFile(ts.MkAbs(args[0]))
					match := regexp.MustCompile(args[1]).FindSubmatch(data)
					if len(match) > 1 {
						ts.Setenv("MATCH", string(match[1]))
					}
					return match != nil
				})
			},
		},
	})
}

// scriptFailure fails the script, not the test that runs them all.
type scriptFailure struct {
	testing.TB
	script *testscript.TestScript
}

func (f scriptFailure) Fatalf(format string, args ...any) { f.script.Fatalf(format, args...) }

func TestEveryExampleUsesFlagsThatExist(t *testing.T) {
	root := (&app{out: bufio.NewWriter(io.Discard)}).rootCommand()
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		for _, example := range regexp.MustCompile(`whyhook [^&|\n]*`).FindAllString(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			words := strings.Fields(example)[1:]
			used, _, err := root.Find(words)
			if err != nil {
				t.Errorf("%s: %v", example, err)
				continue
			}
			for _, word := range words {
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && used.Flag(name) == nil {
					t.Errorf("%s: there is no flag %s", example, word)
				}
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(root)
}
