// Picture draws the README's picture: it runs the demo, has it probe the handler, and prints that screen as SVG.
//
//	go run ./internal/terminal/picture > docs/tui.svg
package main

import (
	"errors"
	"flag"
	"fmt"
	"image/color"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"charm.land/cvt"

	"whyhook/internal/terminal"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	width, height := flag.Int("width", 104, "columns"), flag.Int("height", 31, "rows")
	light := flag.Bool("light", false, "use a light background")
	keys := flag.String("keys", "", "keys to press after the probe, for another screen")
	flag.Parse()
	paper, ink := color.Color(color.RGBA{0x16, 0x1b, 0x22, 0xff}), color.Color(color.RGBA{0xe6, 0xed, 0xf3, 0xff})
	if *light {
		paper, ink = color.White, paper
	}

	dir, err := os.MkdirTemp("", "whyhook-picture-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary := filepath.Join(dir, "whyhook")
	if output, err := exec.Command("go", "build", "-o", binary, "whyhook").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	demo := exec.Command(binary, "demo", "--web", "off")
	demo.Env = append(os.Environ(), "NO_COLOR=")
	t, err := terminal.Start(demo, *width, *height, paper)
	if err != nil {
		return err
	}
	defer t.Close()
	for _, step := range []struct{ seen, keys string }{{"handler-refused", "p"}, {"Probe the handler", "y"}, {"2/4", ""}, {"Probed #", *keys}} {
		if err := errors.Join(t.AwaitText(step.seen), t.Type(step.keys)); err != nil {
			return err
		}
	}
	time.Sleep(time.Second) // for the last frame
	t.Look(func(screen *cvt.Emulator) { _, err = os.Stdout.WriteString(svg(screen, paper, ink)) })
	return err
}
