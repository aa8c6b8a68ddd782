package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// rig is the processes of one tunnel in front of a handler, with their own folder.
type rig struct {
	dir       string
	handler   *handler
	entry     string // where senders connect
	processes []*exec.Cmd
	web       struct{ Web, Token string } // whyhook's page and API
}

func (l *lab) newRig() (r *rig, err error) {
	r = &rig{entry: freeAddr()}
	if r.dir, err = os.MkdirTemp(l.dir, "rig-"); err != nil {
		return nil, err
	}
	r.handler, err = startHandler()
	return r, err
}

func freeAddr() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "" // Whatever is started on it reports the error.
	}
	defer listener.Close()
	return listener.Addr().String()
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// start runs a program until the rig is closed, and waits for it to listen at addr, if there is one.
// Its output goes to a file, as that of a program left running would.
func (r *rig) start(ctx context.Context, addr, program string, args ...string) error {
	log, err := os.Create(r.log(len(r.processes)))
	if err != nil {
		return err
	}
	defer log.Close()
	process := exec.Command(program, args...)
	process.Dir, process.Stdout, process.Stderr = r.dir, log, log
	if err := process.Start(); err != nil {
		return err
	}
	if r.processes = append(r.processes, process); addr == "" {
		return nil
	}
	return r.await(ctx, func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (r *rig) log(process int) string { return filepath.Join(r.dir, fmt.Sprint(process, ".log")) }

func (r *rig) await(ctx context.Context, ready func() error) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := ready(); err == nil || ctx.Err() != nil {
			return ctx.Err()
		} else if time.Now().After(deadline) {
			output, _ := os.ReadFile(r.log(len(r.processes) - 1))
			return fmt.Errorf("%w; the last program printed: %.500s", err, output)
		}
	}
}

// awaitDelivery waits until a delivery gets all the way through.
func (r *rig) awaitDelivery(ctx context.Context) error {
	return r.await(ctx, func() error {
		_, err := load{size: 100, connections: 1}.run(ctx, r.entry, 0)
		return err
	})
}

func (r *rig) close() error {
	for _, process := range slices.Backward(r.processes) {
		_ = process.Process.Kill()
		_ = process.Wait() // It reports being killed.
	}
	return errors.Join(r.handler.Close(), os.RemoveAll(r.dir))
}

// residentMB returns the memory that one of the rig's processes holds.
func (r *rig) residentMB(process int) (float64, error) {
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(r.processes[process].Process.Pid)).Output()
	if err != nil {
		return 0, err
	}
	kib, err := strconv.Atoi(strings.TrimSpace(string(output)))
	return float64(kib) * 1024 / 1e6, err
}

// The places of whyhook's processes in a rig.
const (
	relayProcess = iota
	listenProcess
)

const token = "bench-token-0123456789"

func (l *lab) startRelay(ctx context.Context, r *rig) error {
	return r.start(ctx, r.entry, l.whyhook, "relay", "--home", "relay", "--addr", r.entry, "--domain", domain, "--token", token)
}

// startWhyhook runs a relay and a listener with their default settings.
func (l *lab) startWhyhook(ctx context.Context, r *rig, listenFlags ...string) error {
	if err := l.startRelay(ctx, r); err != nil {
		return err
	}
	web := freeAddr()
	return r.start(ctx, web, l.whyhook, append([]string{
		"listen", r.handler.Addr().String(), "--home", "home", "--relay", "http://" + r.entry, "--name", name, "--token", token,
		"--secret", secret, "--web", web,
	}, listenFlags...)...)
}

// readReady reads the first line of listen --json.
func (r *rig) readReady(ctx context.Context) error {
	return r.await(ctx, func() error {
		output, _ := os.ReadFile(r.log(listenProcess))
		return json.NewDecoder(bytes.NewReader(output)).Decode(&r.web)
	})
}

// command runs whyhook on the rig's record. Exit status 1 is a result too.
func (l *lab) command(ctx context.Context, r *rig, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, l.whyhook, args...)
	command.Dir, command.Env = r.dir, append(os.Environ(), "WHYHOOK_HOME=home")
	output, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && failure.ExitCode() != 1 {
		return nil, fmt.Errorf("whyhook %s: %w: %s", strings.Join(args, " "), err, failure.Stderr)
	} else if !ok && err != nil {
		return nil, err
	}
	return output, nil
}
