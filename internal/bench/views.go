package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

const firstScreen = "the TUI's first screen"

// A task is a command line, firstScreen, or "GET" and a path of the page or the API. {id} is a delivery's id.
var (
	recordTasks = []string{
		"--version", "list", "list --json", "list --state blocked", "list --event no.such.event", "list --until 2020-01-01",
		"show {id}", "why {id} --secret " + secret, "stats", "list --search no-such-text", "replay {id} --dry-run", "share {id} -o page.html",
		firstScreen, "GET /page/overview", "GET /page/overview?q=state:blocked", "GET /page/deliveries/{id}",
		"GET /api/v1/webhooks/deliveries", "GET /api/v1/webhooks/deliveries?State=blocked", "GET /api/v1/webhooks/deliveries/{id}",
	}
	bodyTasks = []string{
		"list", "show {id}", "show {id} --raw", "why {id} --secret " + secret, "why {id} --secret d3Jvbmctc2VjcmV0", "replay {id}",
		"replay {id} --resign --secret " + secret, "export {id} -o one.http", "why one.http --secret " + secret, "share {id} -o page.html",
		"import page.html --home teammate", firstScreen, "GET /page/deliveries/{id}", "GET /api/v1/webhooks/deliveries/{id}",
	}
)

// timeViews times each way to read the record as the record grows, beside an idle listener.
func (l *lab) timeViews(ctx context.Context) error {
	return l.withListener(ctx, func(r *rig) error {
		results := newResults("deliveries", recordTasks)
		for field := range strings.SplitSeq(l.counts, ",") {
			count, err := strconv.ParseInt(field, 10, 64)
			if err != nil {
				return err
			}
			for left := count; left > 0; left = count - r.handler.handled.Load() {
				const fastestPerSecond = 100_000 // A round of this length cannot overshoot by much.
				fill := load{size: 1 << 10, connections: int(min(32, left/100+1)), badPercent: 2}
				if _, err := fill.run(ctx, r.entry, time.Duration(left)*time.Second/fastestPerSecond); err != nil {
					return err
				}
			}
			time.Sleep(3 * time.Second) // The listener is still explaining bad signatures.
			if err := results.add(ctx, l, r, humanize.Comma(count), count/2); err != nil {
				return err
			}
		}
		return results.print()
	})
}

// timeBodies times each feature on one delivery, as its body grows.
func (l *lab) timeBodies(ctx context.Context) error {
	return l.withListener(ctx, func(r *rig) error {
		results := newResults("body", bodyTasks)
		delivering := []string{"deliver it through the relay"}
		for _, size := range []int{100, 7_000, 300_000, 3_000_000, 25_000_000} {
			var times []time.Duration
			for range l.rounds {
				m, err := load{size: size, connections: 1}.run(ctx, r.entry, 0)
				if err != nil {
					return err
				}
				times = append(times, m.median)
			}
			delivering = append(delivering, milliseconds(median(times)))
			if err := results.add(ctx, l, r, humanize.Bytes(uint64(size)), l.newestID(ctx, r)); err != nil {
				return err
			}
		}
		results.rows = append(results.rows, strings.Join(delivering, "\t"))
		return results.print()
	})
}

func (l *lab) newestID(ctx context.Context, r *rig) (id int64) {
	output, _ := l.command(ctx, r, "list", "--limit", "1")
	_, _ = fmt.Sscan(string(output), &id) // The tasks fail on id 0.
	return id
}

func (l *lab) withListener(ctx context.Context, use func(*rig) error) (err error) {
	r, err := l.newRig()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := l.startWhyhook(ctx, r, "--json"); err != nil {
		return err
	}
	if err := r.readReady(ctx); err != nil {
		return err
	}
	return use(r)
}

// results is a table with a row for each task, after the heading.
type results struct {
	tasks, rows []string
}

func newResults(heading string, tasks []string) *results {
	results := &results{tasks, []string{"\n" + heading}}
	for _, task := range tasks {
		results.rows = append(results.rows, strings.NewReplacer(secret, "RIGHT", "d3Jvbmctc2VjcmV0", "WRONG", "{id}", "ID").Replace(task))
	}
	return results
}

func (t *results) add(ctx context.Context, l *lab, r *rig, heading string, id int64) error {
	t.rows[0] += "\t" + heading
	for i, task := range t.tasks {
		var times []time.Duration
		for range 2*l.rounds - 1 {
			took, err := l.time(ctx, r, strings.ReplaceAll(task, "{id}", fmt.Sprint(id)))
			if err != nil {
				return err
			}
			times = append(times, took)
		}
		t.rows[i+1] += "\t" + milliseconds(median(times))
	}
	return nil
}

func (t *results) print() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(t.rows, "\n"))
	return table.Flush()
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func (l *lab) time(ctx context.Context, r *rig, task string) (time.Duration, error) {
	if task == firstScreen {
		t, took, err := l.show(r, []string{"open", "--home", "home", "--web", "127.0.0.1:0"}, listed)
		if err == nil {
			t.Close()
		}
		return took, err
	}
	began := time.Now()
	err := l.do(ctx, r, task)
	return time.Since(began), err
}

func (l *lab) do(ctx context.Context, r *rig, task string) error {
	target, isGet := strings.CutPrefix(task, "GET ")
	if !isGet {
		_, err := l.command(ctx, r, strings.Fields(task)...)
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.web.Web+target, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+r.web.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", task, response.Status)
	}
	return err
}
