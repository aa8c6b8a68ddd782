// Package relay is the public half of the tunnel. It passes each delivery to
// the client that holds its name, and queues it while that client is away.
package relay

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/server"
)

// Config sets a relay up. Tokens and Queue are required.
type Config struct {
	Tokens    []string
	Queue     Queue
	Domain    string // serve tunnel NAME at the host NAME.Domain, instead of under /NAME/
	PublicURL string // the scheme://host that senders use, where a proxy in front hides it
	TLS       TLS
	Limits    Limits
	Logger    *slog.Logger  // nil for none; deliveries that pass straight through are logged at Debug
	Silence   time.Duration // after this a link counts as dead; zero for 15 s
}

// Limits bound what senders can make a relay hold. A zero field takes its default.
type Limits struct {
	TunnelQueueCount int   // deliveries queued for one tunnel: 100,000
	TunnelQueueBytes int64 // 512 MiB
	QueueBytes       int64 // for all tunnels: 8 GiB
	TunnelInFlight   int64 // bytes in memory for one tunnel: 128 MiB
	InFlight         int64 // for all tunnels: 512 MiB
}

func (l Limits) withDefaults() Limits {
	return Limits{
		TunnelQueueCount: cmp.Or(l.TunnelQueueCount, 100_000),
		TunnelQueueBytes: cmp.Or(l.TunnelQueueBytes, 512<<20),
		QueueBytes:       cmp.Or(l.QueueBytes, 8<<30),
		TunnelInFlight:   cmp.Or(l.TunnelInFlight, 128<<20),
		InFlight:         cmp.Or(l.InFlight, 512<<20),
	}
}

const (
	maxConns         = 10_000
	maxNamesPerToken = 10_000
	// Every tunnel may hold this much in flight, however flooded the others are.
	assuredInFlight = 1 << 20
	// How long handlers get to answer at shutdown, before their deliveries are queued instead.
	answeringTime = time.Second
)

// Relay serves tunnels.
type Relay struct {
	queue   Queue
	limits  Limits
	log     *slog.Logger
	silence time.Duration
	owners  []Owner
	address address
	certs   *certificates // nil for plain HTTP

	ids         *tunnel.HandoverIDs
	inFlight    *server.Budget
	queuedBytes atomic.Int64
	metrics     *relayMetrics
	complaints  rate.Sometimes // keeps a flood of refusals out of the log

	claiming sync.Mutex // held while a new name is stored
	links    sync.WaitGroup

	mu       sync.RWMutex
	slots    map[string]*slot
	names    map[Owner]int
	stopping bool
}

// New checks the settings, and reads the names and queue that earlier runs left.
func New(config Config) (*Relay, error) {
	r := &Relay{
		queue:      config.Queue,
		limits:     config.Limits.withDefaults(),
		log:        cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		silence:    config.Silence,
		complaints: rate.Sometimes{First: 20, Interval: time.Second},
		slots:      map[string]*slot{},
		names:      map[Owner]int{},
	}
	r.inFlight = server.NewBudget(r.limits.InFlight)
	r.metrics = newMetrics(r)
	var err error
	if r.owners, err = ownersOf(config.Tokens); err != nil {
		return nil, err
	}
	if r.address, err = newAddress(config); err != nil {
		return nil, err
	}
	if r.certs, err = newCertificates(config.TLS, r); err != nil {
		return nil, err
	}
	return r, r.load()
}

func ownersOf(tokens []string) ([]Owner, error) {
	if len(tokens) == 0 {
		return nil, errors.New("a relay needs a token: give --token or set WHYHOOK_TOKEN")
	}
	owners := make([]Owner, len(tokens))
	for i, token := range tokens {
		if strings.TrimSpace(token) == "" {
			return nil, errors.New("a relay's token cannot be empty")
		}
		owners[i] = ownerOf(token)
	}
	return owners, nil
}

func ownerOf(token string) Owner { return sha256.Sum256([]byte(strings.TrimSpace(token))) }

func (r *Relay) load() error {
	claims, err := r.queue.Claims()
	if err != nil {
		return fmt.Errorf("read the relay's queue: %w", err)
	}
	var newest tunnel.HandoverID
	for _, claim := range claims {
		r.add(claim)
		if bytes.Compare(claim.Newest[:], newest[:]) > 0 {
			newest = claim.Newest
		}
	}
	r.ids = tunnel.NewHandoverIDs(newest)
	return nil
}

func (r *Relay) add(claim Claim) *slot {
	s := newSlot(r, claim)
	r.queuedBytes.Add(claim.Bytes)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slots[claim.Name] = s
	r.names[claim.Owner]++
	return s
}

func (r *Relay) find(name string) *slot {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.slots[name]
}

func (r *Relay) eachSlot(do func(*slot)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, s := range r.slots {
		do(s)
	}
}

// Serve runs the relay, once, until ctx ends. Deliveries that are then in
// flight get their handler's answer or are queued. The Queue may be closed afterwards.
func (r *Relay) Serve(ctx context.Context, listener net.Listener) error {
	linksCtx, closeLinks := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { time.AfterFunc(answeringTime, closeLinks) })()
	err := server.Serve(ctx, listener, server.Config{
		Admit:    r.admitter(linksCtx),
		TLS:      r.certs.config(),
		OnRefuse: r.refused,
		MaxConns: maxConns,
	})
	r.mu.Lock()
	r.stopping = true
	r.mu.Unlock()
	closeLinks()
	r.links.Wait()
	return err
}

func (r *Relay) complain(message string, args ...any) {
	r.complaints.Do(func() { r.log.Warn(message, args...) })
}
