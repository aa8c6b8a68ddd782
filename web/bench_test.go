package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/report/reporttest"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// fill records deliveries of 1 KB, one in ten refused, and tidies as an idle listener does.
func fill(t testing.TB, home string, count int) {
	record, err := store.Open(home, func(err error) { t.Error(err) })
	must(t, err)
	request, err := wire.ParseRequest([]byte(reporttest.GitHub("push", "/hooks", `{"text":"`+strings.Repeat("a", 1000)+`"}`)))
	must(t, err)
	var batch []*store.Addition
	for i := range count {
		at, latency, state, status := time.Now().Add(time.Duration(i-count)*time.Second), time.Duration(1+i%50)*time.Millisecond, store.Delivered, 200
		if i%10 == 0 {
			state, status = store.Failed, 401
		}
		batch = append(batch, &store.Addition{Request: request, Delivery: &store.Delivery{
			ReceivedAt: at, Source: "door", ArrivalVerdict: finding.Pass,
			Provider: "github", EventType: fmt.Sprint("event", i%7), Verdict: finding.Pass, Searched: true,
			State: state, Deciding: 1, Status: status, Latency: latency,
			Attempts: []store.Attempt{{Number: 1, Kind: store.Forward, QueuedAt: at, Latency: latency, Status: status, Answer: wire.NewTextResponse(status, "an answer").Raw()}},
		}})
		if len(batch) == 1000 || i == count-1 {
			must(t, record.Add(store.Committed, batch...).Wait())
			batch = nil
		}
	}
	must(t, record.Seal(t.Context()))
	must(t, record.Close())
}

// BenchmarkPages times whole requests, over loopback, with 100,000 deliveries on record.
func BenchmarkPages(b *testing.B) {
	s := serve(b, reporttest.Open(b))
	fill(b, s.Home, 100_000)
	for _, page := range [][2]string{
		{"list", "/page/overview"},
		{"list-failures", "/page/overview?failures=1"},
		{"list-oldest", "/page/overview?before=200"},
		{"list-no-match", "/page/overview?q=state:blocked"},
		{"list-search-no-match", "/page/overview?q=absent"},
		{"detail", "/page/deliveries/50001"},
		{"api", apiRoot + "/deliveries"},
		{"api-oldest", apiRoot + "/deliveries?Cursor=before-200"},
		{"api-500", apiRoot + "/deliveries?PageSize=500"},
		{"api-500-failed", apiRoot + "/deliveries?PageSize=500&State=failed&EventType=event3"},
		{"api-period", apiRoot + "/deliveries?CreatedFrom=20h&CreatedTo=19h"},
		{"api-no-match", apiRoot + "/deliveries?EndpointId=9"},
		{"api-one", apiRoot + "/deliveries/50001"},
	} {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				if _, got := s.send("GET "+page[1], ""); got.status != 200 {
					b.Fatalf("%s", got.body)
				}
			}
		})
	}
}
