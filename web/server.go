// Package web serves the inspector's page and the local API. Both are views of a session.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"whyhook/internal/session"
)

// Server is the page and the API on one port.
type Server struct {
	session  *session.Session
	listener net.Listener
	token    string
	limits   limits
}

// New takes a listener from session.BindWeb. From now on, the session forwards nothing to it.
func New(s *session.Session, listener net.Listener) *Server {
	s.NeverSendTo(listener.Addr())
	return &Server{session: s, listener: listener, token: rand.Text(), limits: newLimits()}
}

// URL is the page's origin, such as http://127.0.0.1:4546.
func (s *Server) URL() string {
	host, port, _ := net.SplitHostPort(s.listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Token is the API's Bearer token. It is new for each server.
func (s *Server) Token() string { return s.token }

// Link signs a browser in and shows a delivery or, for 0, the list.
func (s *Server) Link(deliveryID int64) string {
	query := url.Values{"token": {s.token}}
	if deliveryID != 0 {
		query.Set("id", strconv.FormatInt(deliveryID, 10))
	}
	return s.URL() + "/?" + query.Encode()
}

// Serve answers until ctx ends, and then returns nil.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(io.Discard, "", 0), // The terminal is the TUI's.
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Requests end with ctx. A browser's spare connection would hold up Shutdown for seconds.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 300*time.Millisecond)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// handler answers a request, or returns why it cannot.
type handler func(w http.ResponseWriter, r *http.Request) error

// routes holds each path's handlers, by method.
type routes map[string]map[string]handler

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	add := func(all routes, screen func(*http.Request) error) {
		for pattern, methods := range all {
			mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
				secure(w.Header())
				err := screen(r)
				if err == nil {
					err = dispatch(methods, w, r)
				}
				if err != nil {
					writeProblem(w, err)
				}
			})
		}
	}
	add(s.openRoutes(), s.checkSite)
	add(s.pageRoutes(), s.admit)
	add(s.apiRoutes(), s.admit)
	add(routes{"/": nil}, s.admit)
	return mux
}

func dispatch(methods map[string]handler, w http.ResponseWriter, r *http.Request) error {
	method := r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	switch {
	case methods == nil:
		return refuse(http.StatusNotFound, "there is nothing at this path; %s/openapi.json lists the operations", apiRoot)
	case methods[method] == nil:
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		w.Header().Set("Allow", allowed)
		return refuse(http.StatusMethodNotAllowed, "this path takes %s", allowed)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBody)
	return methods[method](w, r)
}
