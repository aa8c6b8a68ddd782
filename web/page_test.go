package web

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"whyhook/internal/capture"
	"whyhook/internal/hooktest"
	"whyhook/internal/report/reporttest"
	"whyhook/internal/session"
)

// TestInBrowser starts Chromium once. Each part has its own server, and so its own origin.
func TestInBrowser(t *testing.T) {
	shared := newBrowser(t)
	for name, part := range map[string]func(*testing.T, *browser){
		"signing in": testSigningIn, "live list": testLiveList, "paging": testPaging, "replay": testReplay,
		"probe": testProbe, "hostile markup": testHostileMarkup, "phone": testPhone,
	} {
		t.Run(name, func(t *testing.T) {
			b := &browser{shared.ctx, t}
			b.do(chromedp.EmulateViewport(1280, 800))
			defer b.open("about:blank")
			part(t, b)
		})
	}
}

func testSigningIn(t *testing.T, b *browser) {
	s := serve(t, reporttest.Start(t, accepting))
	s.Deliver(reporttest.GitHub("first", "/", "{}"))
	s.Deliver(reporttest.GitHub("second", "/", "{}"))
	b.open(s.URL())
	b.sees("#sign-in", "Open the link")

	b.open(s.Link(1))
	b.sees("#detail", "first")
	b.await(`location.search === "" && location.hash === "#id=1"`)
	b.do(chromedp.Reload())
	b.sees("#detail", "first")
	b.open(s.URL() + "/?token=old")
	b.sees("#detail", "second")

	var seen atomic.Pointer[http.Request]
	b.open(reporttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen.CompareAndSwap(nil, r)
		fmt.Fprint(w, "another local port")
	}))
	if header := fmt.Sprint(seen.Load().Header); strings.Contains(header, s.Token()) || !b.holds(`localStorage.length === 0 && !document.cookie`) {
		t.Errorf("another port got the token: %s", header)
	}
}

func testLiveList(t *testing.T, b *browser) {
	s := serve(t, reporttest.Start(t, reporttest.Reserializing))
	b.open(s.Link(0))
	b.sees("#empty", s.Status().URL+"/<your webhook path>")
	s.Deliver(reporttest.GitHub("push", "/", `{"a":"needle"}`, "Authorization: Bearer a-credential"))
	b.sees("#detail h1", "Valid on the wire, accepted")
	s.Deliver(reporttest.GitHub("issues", "/", `{ }`))
	b.sees("#detail h1", "Valid on the wire, refused")
	b.sees("#status", "2 deliveries")
	b.await(`document.querySelectorAll(".chart g.good").length === 1 && document.querySelectorAll(".chart g.bad").length === 1`)

	b.press("j2")
	b.sees("#detail .headers", "Bearer ***")
	b.press("m")
	b.sees("#detail .headers", "Bearer a-credential")
	s.Deliver(reporttest.GitHub("ping", "/", `{}`))
	b.lists("3 2 1")
	b.await(`document.activeElement.dataset.id === "1" && document.querySelector("article").dataset.delivery === "1"`)
	b.press("vv")
	b.sees("#detail .hex", "50 4f 53 54")

	b.press("f")
	b.lists("2")
	// chromedp types a key's character even where the page has handled the key.
	const search = "/" + kb.Backspace
	b.press("f" + search + "NEEDLE")
	b.lists("1")
	b.press(kb.Enter + search + "event:p*")
	b.lists("3 1")
	b.press(" state:faild")
	b.sees("#list", `unknown state "faild"`)
}

func testPaging(t *testing.T, b *browser) {
	s := serve(t, reporttest.Open(t))
	fill(t, s.Home, 2*listSize+2)
	b.open(s.Link(0))
	for _, step := range [][2]string{{"#older", "102"}, {"#older", "2"}, {"#newer", "102"}, {"#newer", "202"}} {
		b.click(step[0])
		b.await(`document.querySelector(".row").dataset.id === "` + step[1] + `"`)
	}
	b.await(`document.querySelector("#newer").disabled`)
}

func testReplay(t *testing.T, b *browser) {
	s, handler, other := serve(t, reporttest.Open(t)), hooktest.NewHandler(t), hooktest.NewHandler(t)
	s.Forward(session.ListenOptions{Target: handler.Addr})
	handler.Answer(hooktest.Status(http.StatusBadRequest))
	sent := hooktest.Stripe("/", `{"type":"a"}`, reporttest.Secret, time.Now().Add(-time.Minute))
	s.Deliver(sent)
	b.open(s.Link(1))
	b.click("[data-do=replay]")
	b.sees("#toast", "the same answer")
	handler.Answer(hooktest.Status(http.StatusOK))
	b.press("R4")
	b.sees("#detail .timeline", "400 → 200")
	b.sees("#detail .timeline ins", "OK")
	if got := handler.Got(); len(got) != 3 || string(got[1].Raw()) != sent || string(got[2].Raw()) == sent {
		t.Errorf("want an exact replay and a re-signed one, got %d requests", len(got))
	}

	b.click("[data-do=replayTo]")
	b.press("no port" + kb.Enter)
	b.sees("#replay-dialog [role=alert]", "no port")
	b.press(strings.Repeat(kb.Backspace, len("no port")) + other.Addr + kb.Enter)
	if got := other.Await(1)[0]; string(got.Raw()) != sent {
		t.Errorf("the other handler got %q", got.Raw())
	}
}

func testProbe(t *testing.T, b *browser) {
	var probes atomic.Int64
	resume := make(chan struct{})
	s := serve(t, reporttest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Whyhook-Probe") != "" && probes.Add(1) == 2 {
			select {
			case <-resume:
			case <-t.Context().Done():
			}
		}
		reporttest.Reserializing(w, r)
	}))
	s.Deliver(reporttest.GitHub("push", "/", `{ "a": 1 }`))
	b.open(s.Link(1))
	b.click("[data-do=probe]")
	b.sees("#probe-plan", s.Status().Target)
	if probes.Load() != 0 {
		t.Error("probes were sent before the user agreed")
	}
	b.await(`document.activeElement.id === "probe-start"`)
	b.press(kb.Enter)
	b.sees("#probe-progress li", "signed")
	close(resume)
	b.sees("#probe-result", "proven")
	b.press(kb.Escape)
	b.sees("#detail .experiments", "control")
	b.sees("#detail .diff mark", "·")
	if d := as[session.Delivery](t, s.call(200, "GET /deliveries/1", "")); len(d.Findings[0].Experiments) == 0 {
		t.Errorf("the probe's finding is not on record: %+v", d.Findings)
	}
}

func testHostileMarkup(t *testing.T, b *browser) {
	s := serve(t, reporttest.StartHostile(t))
	showsAsText := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			b.sees(selector, reporttest.Hostile)
		}
		if b.holds(`window.hacked || document.querySelector("img, body script")`) {
			t.Errorf("a sender's text became markup near %v", selectors)
		}
	}
	b.open(s.Link(1))
	showsAsText(".row", ".subject", ".diff td")
	b.press("2")
	showsAsText(".start", ".headers", ".message .listing")
	b.press("3")
	b.sees(".start", "400")
	showsAsText(".headers", ".message .listing")
	b.press("4")
	showsAsText(".timeline .note", ".timeline samp")

	b.press("s")
	path := b.download("#share-dialog .primary", "whyhook-1.html")
	b.sees("#toast", "signs no timestamp")
	page, err := os.ReadFile(path)
	must(t, err)
	items, err := capture.Read(path, page)
	must(t, err)
	if original, err := s.Raw(t.Context(), 1, 0); err != nil || !bytes.Equal(items[0].Request.Raw(), original.Raw()) {
		t.Errorf("the page holds %q (%v)", items[0].Request.Raw(), err)
	}
	for _, noScripts := range []bool{true, false} {
		_, err = chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: noScripts})
		must(t, err)
		b.open("file://" + filepath.ToSlash(path))
		showsAsText(".subject", ".diff td", ".start", ".headers", ".message .listing", ".timeline samp")
		b.sees(".finding", "body-whitespace")
		b.await(`document.scripts.length === 0 && performance.getEntriesByType("resource").length === 0`)
		b.await(`getComputedStyle(document.querySelector(".verdicts")).display === "grid"`) // The policy lets its own style through.
	}
}

func testPhone(t *testing.T, b *browser) {
	s := serve(t, reporttest.StartHostile(t))
	b.do(chromedp.EmulateViewport(375, 700))
	const fits = `["html", "#list", "#detail"].map((s) => document.querySelector(s)).every((e) => e.scrollWidth <= e.clientWidth)`
	b.open(s.Link(0))
	b.sees(".row", "body-whitespace")
	b.await(fits)
	b.click(".row")
	b.sees("#detail", "Invalid on the wire")
	b.await(fits + ` && !document.querySelector(".row").checkVisibility()`)
	b.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	b.sees(".row", "body-whitespace")
}
