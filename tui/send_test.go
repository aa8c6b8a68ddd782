//go:build unix

package tui_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whyhook/internal/hooktest"
	"whyhook/internal/testenv"
)

func TestReplayIsExactOrFreshlySigned(t *testing.T) {
	r := newRig(t).listen()
	r.answer(400, "too old")
	stale := hooktest.Stripe("/hooks", `{"id":"evt_1"}`, hooktest.Secret, time.Now().Add(-time.Hour))
	r.send(stale)
	r.see("clock-skew")
	r.press("r", "Replayed #1 exactly: 400")
	r.answer(200, "ok")
	r.press("R", "Replayed #1 freshly signed: 200", "400 → 200")
	got := r.handler.Await(3)
	if string(got[1].Raw()) != stale {
		t.Errorf("r sent %q", got[1].Raw())
	}
	if got[2].Header.Get("Stripe-Signature") == got[0].Header.Get("Stripe-Signature") || !bytes.Equal(got[2].Body(), got[0].Body()) {
		t.Errorf("R sent %q", got[2].Raw())
	}
}

func TestASlowReplayLeavesTheKeysWorkingAndCanBeStopped(t *testing.T) {
	r := newRig(t).listen()
	r.deliverMany(2)
	r.moveTo("", 2)
	defer r.handler.Pause()(200)
	r.press("r", "Replaying #2…")
	r.moveTo("j", 1)
	r.press("r", "One thing at a time")
	r.press(esc, "Stopped.")
	r.press("r", "Replaying #1…")
	r.press("q")
	r.must(r.Wait())
}

func TestAnEditIsSignedAfreshAndOneThatDoesNotParseIsOfferedBack(t *testing.T) {
	r := newRig(t)
	// The first run changes the body and breaks the head. The second mends the head alone.
	r.script("my editor", `if grep -q BROKEN "$2"; then sed /BROKEN/d "$2"; else awk '{ sub(/before/, "after"); print } NR == 1 { print "BROKEN" }' "$2"; fi >"$2.new"; mv "$2.new" "$2"`)
	r.env = append(r.env, `VISUAL="my editor" --wait`, "EDITOR=false")
	r.listen().deliver(`{"word":"before"}`, hooktest.Secret)
	r.see("[Why]")
	r.press("e", "The edit is not a request", "line 2")
	r.press("y", "Replayed #1 as edited: 200")
	got, want := r.handler.Await(2)[1], hooktest.GitHub("/hooks", "delivery-0", `{"word":"after"}`, hooktest.Secret)
	if string(got.Body()) != `{"word":"after"}` || !strings.Contains(want, got.Header.Get("X-Hub-Signature-256")+"\r\n") {
		t.Errorf("the handler got %q", got.Raw())
	}
	if drafts := r.leftInTemp("whyhook-edit-*"); len(drafts) > 0 {
		t.Errorf("left behind: %v", drafts)
	}
}

func TestAnEditorThatFailsSendsNothing(t *testing.T) {
	r := newRig(t)
	r.env = append(r.env, "EDITOR=false")
	r.listen().deliverMany(1)
	r.see("[Why]")
	r.press("e", "the editor failed")
	if got := r.handler.Got(); len(got) != 1 {
		t.Errorf("the handler got %d requests", len(got))
	}
}

func TestReplayOnSave(t *testing.T) {
	r := newRig(t).listen()
	r.answer(500, "bug")
	r.deliverMany(1)
	r.see("handler 500")
	r.press("w", "each time you save", "replayed #1: 500")
	r.answer(200, "ok")
	r.must(os.WriteFile(filepath.Join(r.dir, "handler.py"), []byte("fixed"), 0o600))
	r.see("on saving handler.py: 200", "handler 200")
	r.press("w", "No longer replaying")
}

func TestAProbeAsksFirstAndShowsItsProgress(t *testing.T) {
	r := newRig(t).listen()
	r.answer(400, "invalid signature")
	r.deliverMany(1)
	r.see("handler-refused", "press p")
	r.press("p", "Probe the handler of #1?", r.handler.Addr)
	r.press("n", "p probe")
	if got := r.handler.Got(); len(got) != 1 {
		t.Fatalf("the handler got %d requests", len(got))
	}
	defer r.handler.Pause()(400)
	r.press("p", "Probe the handler of #1?")
	r.press("y", "Probing #1…", "request 1: ")
	r.press(esc, "Stopped.")
}

func TestAnImportAsksWhereTo(t *testing.T) {
	r := newRig(t)
	r.must(os.WriteFile(filepath.Join(r.dir, "one.http"), []byte(hooktest.GitHub("/hooks", "1", "{}", hooktest.Secret)), 0o600))
	r.must(r.command("import", "one.http").Run())
	r.start("open", "--web", "off", "--secret", hooktest.Secret)
	r.see("not sent")
	r.press("r", "Where to?")
	r.press("nonsense"+enter, "bad target")
	r.press("\x15") // ctrl-u
	r.press(r.handler.Addr+enter, "Replayed #1 exactly: 200")
}

func TestShareWritesAPageAndNeverOverAnother(t *testing.T) {
	const token = "a-bearer-token-0123456789"
	r := newRig(t)
	r.width = 200
	r.listen().send(withHeader(hooktest.GitHub("/hooks", "1", `{"order":"A-17"}`, hooktest.Secret), "Authorization: Bearer "+token))
	r.see("[Why]")
	r.press("s", "whyhook-1.html", "Masked: ", "Authorization", "signs no timestamp")
	r.press("s", "whyhook-1-2.html")
	page, err := os.ReadFile(filepath.Join(r.dir, "whyhook-1.html"))
	if err != nil || !bytes.Contains(page, []byte("A-17")) || bytes.Contains(page, []byte(token)) {
		t.Fatalf("%v: %s", err, page)
	}
}

func TestTheWebPageIsOpenedAndItsLinkShown(t *testing.T) {
	r := newRig(t)
	for _, opener := range []string{"xdg-open", "open"} {
		r.script(opener, `echo noise; printf %s "$1" >"$HOME/opened"`)
	}
	r.listen("--web", "127.0.0.1:0").deliverMany(1)
	r.see("[Why]")
	r.press("o", "Opening the web page")
	var link []byte
	testenv.Eventually(t, "the browser", func() bool {
		link, _ = os.ReadFile(filepath.Join(r.temp, "opened"))
		return bytes.Contains(link, []byte("id=1&token="))
	})
	r.see(string(link))
	r.press("u", "Copied http://"+r.door)
	if copied := r.clipboard(); copied != "http://"+r.door || strings.Contains(r.Written(), "noise") {
		t.Errorf("copied %q, or the browser wrote to the screen", copied)
	}
}

func TestTheDemoLeadsFromRedToGreen(t *testing.T) {
	r := newRig(t)
	r.start("demo", "--web", "127.0.0.1:0")
	r.see("relay up", "secret-padding", "body-reserialized", "clock-skew", "handler-refused", "1/4")
	r.press("xr", "Replayed #5 exactly: 400") // The fix is not offered before the bug is found.
	r.press("p", "Probe the handler")
	r.press("y", "body-reserialized (handler, proven)", "2/4")
	r.press("x", "3/4")
	r.press("r", "400 → 200", "4/4")
	r.press("q")
	r.must(r.Wait())
	if left := r.leftInTemp("whyhook-demo-*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
