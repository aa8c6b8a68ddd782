package channel

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
)

// mock serves a page at every path but one, and there plays a script for each connection in turn.
// The last script's connection stays open.
type mock struct {
	url     string
	resumed tt.Log[string]
}

func newMock(t *testing.T, streamPath string, scripts ...string) *mock {
	m := new(mock)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != streamPath || r.Header.Get("Accept") != "text/event-stream" {
			fmt.Fprint(w, "<html>")
			return
		}
		turn := min(len(m.resumed.All()), len(scripts)-1)
		m.resumed.Add(r.Header.Get("Last-Event-ID"))
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, scripts[turn])
		w.(http.Flusher).Flush()
		if turn == len(scripts)-1 {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL + "/chan"
	return m
}

func listen(t *testing.T, config Config, receiver *tt.Receiver) {
	config.OnStatus = receiver.Statuses.Add
	tt.Start(t, func(ctx context.Context) error { return Run(ctx, config, receiver) })
}

func awaitNote(t *testing.T, receiver *tt.Receiver, words string) {
	t.Helper()
	receiver.Statuses.Find(t, words, func(s tunnel.LinkStatus) bool { return strings.Contains(s.Note, words) })
}

const gosmeeGreeting = "data: {\"message\":\"connected\"}\n\ndata: {\"message\":\"ready\"}\n\n: keepalive\n\n"

func gosmeeEvent(id, body string) string {
	return fmt.Sprintf("id: %s\ndata: {\"bodyB\":%q,\"timestamp\":\"1700000000123\"}\n\n", id, base64.StdEncoding.EncodeToString([]byte(body)))
}

func TestSmeeReconnectsAndSaysWhatWasMissed(t *testing.T) {
	t.Parallel()
	const script = "id: 0\nevent: ready\ndata: {}\n\nid: 1\nevent: ping\ndata: {}\n\nid: 2\ndata: {\"body\":{\"a\":1},\"query\":{}}\n\n"
	m, receiver := newMock(t, "/chan", script, script), new(tt.Receiver)
	listen(t, Config{URL: m.url + "/", OnEventID: func(id string) { t.Errorf("smee has no position, got %q", id) }}, receiver)
	kept := receiver.Kept.Await(t, 2)
	if kept[0].Handover == kept[1].Handover || kept[0].URL() != m.url || kept[0].Prefix != "/chan" || kept[0].Source != tunnel.SourceSmee {
		t.Errorf("kept %+v", kept)
	}
	awaitNote(t, receiver, "was missed; smee answers senders itself")
}

func TestGosmeeResumesAndNamesDuplicatesAlike(t *testing.T) {
	t.Parallel()
	m := newMock(t, "/events/chan",
		gosmeeGreeting+gosmeeEvent("1700000000000-0", "a")+gosmeeEvent("1700000000000-1", "b")+"id: 1700000000000-2\ndata: {\"bodyB\":",
		gosmeeGreeting+"event: gosmee-gap\ndata: {}\n\n"+gosmeeEvent("1700000000000-1", "b")+gosmeeEvent("1700000000001-0", "b"))
	var positions tt.Log[string]
	receiver := new(tt.Receiver)
	listen(t, Config{URL: m.url, LastEventID: "1600000000000-5", OnEventID: positions.Add}, receiver)
	kept := receiver.Kept.Await(t, 4)
	if kept[1].Handover != kept[2].Handover || kept[0].Handover.String() >= kept[1].Handover.String() || kept[2].Handover.String() >= kept[3].Handover.String() {
		t.Errorf("kept %+v", kept)
	}
	if resumed := fmt.Sprint(m.resumed.All()); resumed != "[1600000000000-5 1700000000000-1]" {
		t.Errorf("resumed from %s", resumed)
	}
	positions.Find(t, "the last position", func(id string) bool { return id == "1700000000001-0" })
	awaitNote(t, receiver, "some may be missing")
}

func TestThePositionMovesOnlyOnceADeliveryIsKept(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	receiver := &tt.Receiver{OnKeep: func([]tunnel.Arrival) error {
		if tries.Add(1) < 3 {
			return errors.New("disk full")
		}
		return nil
	}}
	var keptByThen tt.Log[int]
	m := newMock(t, "/events/chan", gosmeeEvent("1-1", "a"))
	listen(t, Config{URL: m.url, OnEventID: func(string) { keptByThen.Add(len(receiver.Kept.All())) }}, receiver)
	if kept := keptByThen.Await(t, 1)[0]; kept != 1 {
		t.Errorf("%d were kept", kept)
	}
	receiver.Statuses.Find(t, "the error", func(s tunnel.LinkStatus) bool { return s.Err != nil })
}

func TestBadAndOversizedEventsAreSkippedAloud(t *testing.T) {
	t.Parallel()
	huge := "data: {\"bodyB\":\"" + strings.Repeat("A", maxLine+4<<20) + "\"}\n\n"
	m, receiver := newMock(t, "/chan", "data: ready\n\ndata: {nonsense\n\n"+huge+gosmeeEvent("", "after")), new(tt.Receiver)
	listen(t, Config{URL: m.url}, receiver)
	if kept := receiver.Kept.Await(t, 1); string(kept[0].Request.Body()) != "after" {
		t.Errorf("kept %.80q", kept[0].Request.Raw())
	}
	awaitNote(t, receiver, "not valid JSON")
	awaitNote(t, receiver, "32 MiB")
	awaitNote(t, receiver, "gosmee answers")
}

func TestASilentStreamIsReopened(t *testing.T) {
	t.Parallel()
	m, receiver := newMock(t, "/events/chan", gosmeeGreeting), new(tt.Receiver)
	listen(t, Config{URL: m.url, Silence: 100 * time.Millisecond}, receiver)
	m.resumed.Await(t, 2)
	if err := receiver.AwaitState(t, tunnel.LinkDown).Err; !strings.Contains(err.Error(), "silent") {
		t.Error(err)
	}
}

func TestWhatIsNoChannelIsRefused(t *testing.T) {
	t.Parallel()
	elsewhere := newMock(t, "/chan", gosmeeGreeting)
	redirect := httptest.NewServer(http.RedirectHandler(elsewhere.url, http.StatusFound))
	defer redirect.Close()
	for address, cause := range map[string]string{
		"ftp://127.0.0.1/x":               "looks like",
		redirect.URL:                      "names no channel",
		redirect.URL + "/new":             "names no channel",
		redirect.URL + "/chan":            "redirects",
		newMock(t, "/other", "").url:      "no event stream",
		"https" + redirect.URL[4:] + "/c": "HTTP response to HTTPS",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		if err := Run(ctx, Config{URL: address}, new(tt.Receiver)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", address, err, cause)
		}
		cancel()
	}
	if len(elsewhere.resumed.All()) > 0 {
		t.Error("a redirect to another server was followed")
	}
}
