package e2e

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"whyhook/internal/hooktest"
)

// With this variable set to an address, the test binary is a handler that can be killed.
const handlerVariable = "WHYHOOK_TEST_HANDLER"

func serveAndLog(addr string) {
	log.Fatal(http.ListenAndServe(addr, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println(decode[struct{ ID string }](must(io.ReadAll(r.Body))).ID)
	})))
}

// Each round kills all three processes, in a random order. WHYHOOK_TEST_KILL_ROUNDS sets how many.
func TestKillsLoseNothingAndRecordNothingTwice(t *testing.T) {
	t.Parallel()
	rounds := must(strconv.Atoi(cmp.Or(os.Getenv("WHYHOOK_TEST_KILL_ROUNDS"), "2")))
	addr, logs := hooktest.FreeAddr(t), t.TempDir()
	var handler *process
	startHandler := func() {
		cmd := exec.Command(must(os.Executable()))
		cmd.Env = append(os.Environ(), handlerVariable+"="+addr)
		handler = start(t, logs, cmd).awaitPort(addr)
	}
	startHandler()
	u := newTunnel(t, addr, "--secret", secret)
	victims := []struct {
		process **process
		restart func()
	}{{&handler, startHandler}, {&u.relay, u.startRelay}, {&u.client, u.startClient}}

	senders, r := startLoad(t, u.addr, 8, 4*time.Millisecond), rand.New(rand.NewPCG(5, 9))
	moment := func() { time.Sleep(time.Duration(r.IntN(100_000)) * time.Microsecond) }
	for range rounds {
		senders.awaitStatus(t, 200)
		for _, i := range r.Perm(len(victims)) {
			if r.IntN(2) == 0 { // Or else the kill comes while the last is still being made good.
				senders.awaitStatus(t, 200)
			}
			moment()
			(*victims[i].process).kill()
			moment()
			victims[i].restart()
		}
	}
	senders.checkNothingLost(t, u.project, handler)
}

func TestQueuedDeliveriesSurviveARelayRestartInOrder(t *testing.T) {
	t.Parallel()
	handler := hooktest.NewHandler(t)
	u := newTunnel(t, handler.Addr, "--secret", secret)
	u.client.kill()
	var sent []string
	for n := range 100 {
		sent = append(sent, event(fmt.Sprint("evt_", n)))
		hooktest.Send(t, u.addr, sent[n], 202)
	}
	u.relay.kill()
	u.startRelay()
	u.startClient()
	handler.Await(len(sent))
	u.awaitNonePending()
	got := handler.Got()
	for n := range got {
		if len(got) != len(sent) || string(got[n].Raw()) != sent[n] {
			t.Fatalf("of %d requests, number %d is %s", len(got), n, got[n].Body())
		}
	}
}

func TestAttemptCutShortByAKillIsMadeAgain(t *testing.T) {
	t.Parallel()
	handler, p, door := hooktest.NewHandler(t), newProject(t), hooktest.FreeAddr(t)
	resume := handler.Pause()
	first := p.serve("listen", handler.Addr, "--addr", door, "--web", "off")
	go hooktest.Try(door, event("evt_1")) //nolint:errcheck // The sender is cut off.
	handler.Await(1)
	first.await("the delivery is recorded", func() bool { return len(p.list()) == 1 })
	first.kill()
	resume(200)
	p.serve("listen", "--web", "off")
	p.awaitNonePending()
	if all := p.list(); len(all) != 1 || all[0].State != "delivered" || len(all[0].Attempts) != 1 || len(handler.Got()) != 2 {
		t.Errorf("after %d requests the record has %+v", len(handler.Got()), all)
	}
}
