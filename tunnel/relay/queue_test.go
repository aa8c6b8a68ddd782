package relay_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"whyhook/internal/testenv"
	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/relay"
	"whyhook/tunnel/wire"
)

func wantUnavailable(t *testing.T, sender *tt.Sender, cause string) {
	t.Helper()
	wantText(t, string(sender.Expect(http.StatusServiceUnavailable).Raw()), "Retry-After: ", cause)
}

func TestQueuedDeliveriesSurviveARestartInOrder(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	s.claim("app")
	before := time.Now()
	for i := range 100 {
		if i == 50 {
			s.restart()
		}
		s.post("app", strconv.Itoa(i)).Expect(http.StatusAccepted)
	}
	after := time.Now()
	s.restart()
	receiver := new(tt.Receiver)
	s.connect("app", receiver)
	if waiting := receiver.AwaitState(t, tunnel.LinkUp).Waiting; waiting != 100 {
		t.Errorf("%d are said to wait", waiting)
	}
	var last tunnel.HandoverID
	for i, kept := range receiver.Kept.Await(t, 100) {
		if string(kept.Request.Body()) != strconv.Itoa(i) || bytes.Compare(kept.Handover[:], last[:]) <= 0 ||
			kept.URL() != "http://relay.test/app/hook" || kept.Prefix != "/app" || kept.At.Before(before) || kept.At.After(after) {
			t.Fatalf("delivery %d is %+v with body %q", i, kept, kept.Request.Body())
		}
		last = kept.Handover
	}
	receiver.Statuses.Find(t, "an empty queue", func(s tunnel.LinkStatus) bool { return s.State == tunnel.LinkUp && s.Waiting == 0 })
	testenv.Eventually(t, "the relay to delete its copies", func() bool { return s.stored("app") == 0 })
	s.post("app", "live").Expect(http.StatusOK)
}

func TestWhatNeedsTheRealAnswerIsNotQueued(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	s.claim("app")
	wantUnavailable(t, s.send(tt.Get("h", "/app/hook?challenge=1")), "away")
	sender := s.send("HEAD /app HTTP/1.1\r\n\r\n" + tt.Post("h", "/app", "x"))
	if answer, err := wire.ReadResponse(sender.Reader, http.MethodHead); err != nil || answer.Status != http.StatusServiceUnavailable {
		t.Fatal(answer, err)
	}
	sender.Expect(http.StatusAccepted)
	if stored := s.stored("app"); stored != 1 {
		t.Errorf("%d are stored", stored)
	}
}

func TestALinkThatDropsInFlightQueuesUnderTheSameIDs(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	receiver, _ := stuck(t)
	line := s.connectOverLine(receiver, 0)
	var senders []*tt.Sender
	for i := range 20 {
		senders = append(senders, s.post("app", strconv.Itoa(i)))
		receiver.Received.Await(t, i+1)
	}
	get := s.send(tt.Get("h", "/app"))
	received := receiver.Received.Await(t, 21)
	line.cut()
	for _, sender := range senders {
		sender.Expect(http.StatusAccepted)
	}
	wantUnavailable(t, get, "away")
	for i, kept := range receiver.Kept.Await(t, 20) {
		if kept.Handover != received[i].Handover || !kept.At.Equal(received[i].At) {
			t.Errorf("delivery %d came as %v, and again as %v", i, received[i].Handover, kept.Handover)
		}
	}
}

func TestTheRelayKeepsItsCopyUntilTheClientHasItsOwn(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	s.claim("app")
	s.post("app", "first").Expect(http.StatusAccepted)
	var mended atomic.Bool
	receiver := &tt.Receiver{OnKeep: func([]tunnel.Arrival) error {
		if mended.Load() {
			return nil
		}
		return errors.New("the laptop's disk is full")
	}}
	s.connect("app", receiver)
	told := receiver.Statuses.Find(t, "the error", func(s tunnel.LinkStatus) bool { return s.Err != nil })
	wantText(t, told.Err.Error(), "the laptop's disk is full")
	s.post("app", "second").Expect(http.StatusAccepted)
	s.send(tt.Get("h", "/app")).Expect(http.StatusOK)
	if stored := s.stored("app"); stored != 2 {
		t.Fatalf("%d are stored", stored)
	}
	mended.Store(true)
	kept := receiver.Kept.Await(t, 2)
	if string(kept[0].Request.Body()) != "first" || string(kept[1].Request.Body()) != "second" {
		t.Error("out of order")
	}
}

func TestUnderLoadTheRelayReturnsToPassingThroughInOrder(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	s.claim("app")
	var order tt.Log[string]
	receiver := &tt.Receiver{
		OnReceive: func(arrival tunnel.Arrival) *wire.Response {
			order.Add(string(arrival.Request.Body()))
			return wire.NewResponse(http.StatusOK, nil, nil)
		},
		OnKeep: func(batch []tunnel.Arrival) error {
			time.Sleep(50 * time.Millisecond)
			for _, arrival := range batch {
				order.Add(string(arrival.Request.Body()))
			}
			return nil
		},
	}
	var senders sync.WaitGroup
	var sent atomic.Int64
	for n := range 32 {
		sender := tt.Dial(t, s.address)
		senders.Go(func() {
			for i, passed := 0, 0; passed < 10; i++ {
				answer, err := wire.ReadResponse(sender.Put(tt.Post("h", "/app", fmt.Sprint(n, " ", i))).Reader, http.MethodPost)
				if err != nil || !answer.OK() {
					t.Error(answer, err)
					return
				}
				if sent.Add(1); answer.Status == http.StatusOK {
					passed++
				}
			}
		})
	}
	testenv.Eventually(t, "several batches to be queued", func() bool { return sent.Load() > 1500 })
	s.connect("app", receiver)
	senders.Wait()
	next := map[string]int{}
	for _, body := range order.Await(t, int(sent.Load())) {
		sender, number, _ := strings.Cut(body, " ")
		if number != strconv.Itoa(next[sender]) {
			t.Fatalf("sender %s: got %s, want %d", sender, number, next[sender])
		}
		next[sender]++
	}
}

func TestAFullQueueRefusesAndDropsNothing(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{Limits: relay.Limits{TunnelQueueCount: 2, TunnelQueueBytes: 1000, QueueBytes: 1500}})
	for _, name := range []string{"many", "large", "last"} {
		s.claim(name)
	}
	large := strings.Repeat("x", 700)
	s.post("many", "1").Expect(http.StatusAccepted)
	s.post("many", "2").Expect(http.StatusAccepted)
	s.post("large", large).Expect(http.StatusAccepted)
	s.restart()
	wantUnavailable(t, s.post("many", "3"), "this tunnel's queue is full")
	wantUnavailable(t, s.post("large", large), "this tunnel's queue is full")
	wantUnavailable(t, s.post("last", large), "the relay's queue is full")
	s.post("last", "small").Expect(http.StatusAccepted)

	receiver := new(tt.Receiver)
	s.connect("large", receiver)
	wantText(t, receiver.AwaitState(t, tunnel.LinkUp).Note, "503 to 1 ", "queue is full")
	testenv.Eventually(t, "room", func() bool { return s.stored("large") == 0 })
	s.post("last", large).Expect(http.StatusAccepted)
	if stored := s.stored("many"); stored != 2 {
		t.Errorf("%d are stored", stored)
	}
}

func TestWhatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	s.claim("app")
	for cause, err := range map[string]error{"disk is nearly full": relay.ErrDiskFull, "cannot write": errors.New("I/O error")} {
		s.queue.pushErr.Store(&err)
		wantUnavailable(t, s.post("app", "x"), cause)
	}
	s.connect("app", new(tt.Receiver))
	s.post("app", "passing through needs no disk").Expect(http.StatusOK)
}

func TestShutdownQueuesWhatIsInFlight(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	receiver, _ := stuck(t)
	line := s.connectOverLine(receiver, 0)
	sender := s.post("app", "in flight")
	received := receiver.Received.Await(t, 1)
	s.restart()
	sender.Expect(http.StatusAccepted)
	line.to.Store(&s.address)
	if kept := receiver.Kept.Await(t, 1); kept[0].Handover != received[0].Handover {
		t.Error("the id changed")
	}
	for _, status := range receiver.Statuses.All() {
		if status.State != tunnel.LinkConnecting && status.URL != line.url+"/app" {
			t.Errorf("the URL became %q", status.URL)
		}
	}
}

func TestAStoppingClientStillAnswersWhatItCan(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	receiver, release := stuck(t)
	stop := s.connect("app", receiver)
	sender := s.post("app", "x")
	receiver.Received.Await(t, 1)
	time.AfterFunc(20*time.Millisecond, release)
	stop()
	sender.Expect(http.StatusOK)
}
