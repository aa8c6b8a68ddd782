//go:build unix

package tui_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whyhook/internal/hooktest"
)

func TestTheListFollowsUntilTheUserMoves(t *testing.T) {
	r := newRig(t).listen()
	r.see("http://" + r.door + "/<your webhook path>")
	r.deliverMany(3)
	r.moveTo("", 3)
	r.moveTo("j", 2)
	r.deliverMany(70)
	r.see("73 deliveries", "↑ newer")
	r.moveTo(down, 1)
	r.moveTo("k"+up, 3)
	for id := 4; id <= 40; id++ { // past the rows that were read at first
		r.moveTo("k", id)
	}
	r.moveTo("g", 73)
	r.deliverMany(1)
	r.moveTo("", 74)
	r.moveTo("G", 1)
}

func TestKeysThatOutrunTheRecordAreNotLost(t *testing.T) {
	r := newRig(t).listen()
	r.deliverMany(120)
	r.moveTo("", 120)
	r.moveTo(strings.Repeat("j", 100), 20)
	r.moveTo("Gkk", 3)
	r.moveTo("gjj", 118)
}

func TestAFailureIsExplainedWithNoKeyPressed(t *testing.T) {
	r := newRig(t).listen()
	r.answer(401, "nope")
	r.deliver(`{"a":1}`, hooktest.Secret+"=")
	r.see("signature fail", "handler 401", "error: secret-padding (wire, proven)", "1 failing")
}

func TestTheTabsShowEachPartOfADelivery(t *testing.T) {
	r := newRig(t).listen()
	r.answer(500, "the database is away")
	r.send(withHeader(hooktest.GitHub("/hooks", "1", "{\"a\":1}\r\n", hooktest.Secret), "x-ODD-case:   spaced"))
	r.see("handler 500")
	r.press(enter, "esc back", "Signed content", `{"a":1}\r\n`)
	r.press("\t", "[Request]", "x-ODD-case:   spaced", `  "a": 1`)
	r.press("b", `POST /hooks HTTP/1.1\r\n`, `{"a":1}\r\n`)
	r.press("b", "00000000  7b 22 61 22 3a 31 7d 0d  0a")
	r.press("b\t", "[Response]", "HTTP/1.1 500", "the database is away")
	r.answer(200, "stored")
	r.press("\tr", "[Attempts]", "500 → 200", "- the database is away", "+ stored")
	r.press(left, "[Response]", "HTTP/1.1 200")
	r.press(esc, "REASON")
}

func TestFilterSearchAndFailuresOnly(t *testing.T) {
	r := newRig(t).listen()
	r.deliverMany(2)
	r.deliver(`{}`, "another secret")
	r.deliverMany(2)
	r.moveTo("", 5)
	r.moveTo("f", 3)
	r.see("failures only")
	r.moveTo("f", 5)
	r.moveTo("/NUMBER-2."+enter, 2)
	r.press("f", "No delivery matches")
	r.moveTo(esc, 5)
	r.press("/signature:fial"+enter, `unknown signature "fial"`)
	r.moveTo("\x7f\x7f\x7fail"+enter, 3)
	r.press("/ q"+enter, "No delivery matches")
}

func TestAFailureThatIsFixedStaysInSight(t *testing.T) {
	r := newRig(t).listen()
	r.answer(500, "down")
	r.deliverMany(2)
	r.see("2 failing")
	r.press("f", "failures only")
	r.answer(200, "ok")
	r.press("r", "1 failing", "handler 200", "#2 ")
}

func TestTheMouseScrollsAndSelects(t *testing.T) {
	const wheelDownOnList, wheelDownOnDetail, clickFirstRow, clickRequest = "\x1b[<65;10;5M", "\x1b[<65;10;20M", "\x1b[<0;10;4M", "\x1b[<0;12;7M"
	r := newRig(t).listen()
	r.deliverMany(2)
	r.deliver(strings.Repeat("line\n", 30), hooktest.Secret)
	r.moveTo("", 3)
	r.moveTo(wheelDownOnList, 2)
	r.moveTo(clickFirstRow, 3)
	r.press(clickRequest, "[Request]", "POST /hooks")
	r.press(wheelDownOnDetail)
	r.seeNo("POST /hooks HTTP")
	r.press(" "+" "+" ", "· end")
	r.press(strings.Repeat("\x1b[5~", 4), "POST /hooks HTTP")
}

func TestCredentialsAreMaskedUntilAskedFor(t *testing.T) {
	const token = "a-bearer-token-0123456789"
	r := newRig(t).listen()
	r.send(withHeader(hooktest.GitHub("/hooks", "1", "{}", hooktest.Secret), "Authorization: Bearer "+token))
	r.see("[Why]")
	r.press("\t", "Authorization:", "Masked (c shows)")
	r.press("y", "Copied #1 as curl", "Masked: ")
	if copied := r.clipboard(); strings.Contains(r.Written()+copied, token) || !strings.Contains(copied, "curl ") || !strings.Contains(copied, "/hooks") {
		t.Fatalf("the token was shown, or this is no masked curl command: %s", copied)
	}
	r.press("c", token, "credentials shown")
	r.press("c")
	r.seeNo(token)
}

func TestATypedSecretJudgesTheRecordAgainAndIsNeverShown(t *testing.T) {
	const secret = "quick-secret-that-has-a-q"
	r := newRig(t).listenWith()
	r.see("No signing secret is known")
	r.deliver(`{}`, secret)
	r.see("signature unchecked", "No GitHub secret is known")
	r.press("a"+secret, "GITHUB_WEBHOOK_SECRET", "•••")
	r.press(enter, "signature pass")
	r.seeNo("secret is known")
	if strings.Contains(r.Written(), "quick") {
		t.Fatal("the secret was echoed")
	}
}

func TestAPastedSecretNeedsNoKeyFirst(t *testing.T) {
	r := newRig(t).listenWith()
	r.deliver(`{}`, hooktest.Secret)
	r.see("No GitHub secret is known")
	r.press("\x1b[200~"+hooktest.Secret+"\n\x1b[201~", "•••")
	r.press(enter, "signature pass")
}

func TestAUserWithNoSecretIsNotTrapped(t *testing.T) {
	r := newRig(t).listenWith()
	r.press("a", "Signing secret")
	r.press(esc, "No signing secret is known")
	r.press(esc)
	r.seeNo("secret is known")
	r.deliver(`{}`, hooktest.Secret)
	r.see("No GitHub secret is known")
	r.press("q")
	r.must(r.Wait())
}

func TestAChangedEnvFileJudgesTheRecordAgain(t *testing.T) {
	r := newRig(t).listenWith()
	r.deliver(`{}`, hooktest.Secret)
	r.see("signature unchecked")
	r.must(os.WriteFile(filepath.Join(r.dir, ".env"), []byte("GITHUB_WEBHOOK_SECRET="+hooktest.Secret+"\n"), 0o600))
	r.see("signature pass")
}

func TestOpenBrowsesTheRecordBesideAListener(t *testing.T) {
	r := newRig(t).listen()
	r.start("open", "--web", "off")
	r.see("not listening", "Nothing is recorded yet")
	r.deliverMany(2)
	r.moveTo("", 2)
	r.press("r", "Replayed #2 exactly: 200")
}

func TestALinkThatIsDownIsShownWithItsNotice(t *testing.T) {
	r := newRig(t)
	r.start("listen", r.handler.Addr, "--web", "off", "--relay", "http://"+hooktest.FreeAddr(t), "--token", "a-token-for-this-test")
	r.see("relay down", "the relay cannot be reached")
	r.press(esc)
	r.seeNo("cannot be reached")
}

func TestTheHelpListsEveryKeyOnOneSmallScreen(t *testing.T) {
	r := newRig(t).listen()
	r.press("?", "filter and search", "failures only", "replay exactly", "replay freshly signed", "edit and replay", "replay on save",
		"probe with live progress", "share", "open the web page", "copy as curl", "help", "ctrl-c", "mouse wheel")
	r.press("?", "No deliveries yet")
}
