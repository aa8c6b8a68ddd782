//go:build unix

package tui_test

import (
	"flag"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"charm.land/cvt"

	"whyhook/internal/hooktest"
	"whyhook/internal/testenv"
)

var update = flag.Bool("update", false, "write the golden screens anew")

// steady replaces what differs from run to run with text of the same width.
func steady(screen string) string {
	screen = regexp.MustCompile(`\d\d:\d\d:\d\d`).ReplaceAllString(screen, "HH:MM:SS")
	screen = regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(screen, "127.0.0.1:PORT")
	screen = regexp.MustCompile(` +[\d.]+m?s\b`).ReplaceAllStringFunc(screen, func(latency string) string { return fmt.Sprintf("%*s", len(latency), "Nms") })
	return regexp.MustCompile(`(?m) +$`).ReplaceAllString(screen, "") + "\n"
}

func (r *rig) golden(name, keys string) {
	r.Helper()
	path := filepath.Join("testdata", fmt.Sprintf("%dx%d-%s.txt", r.width, r.height, name))
	if r.press(keys); *update {
		time.Sleep(time.Second)
		r.must(os.WriteFile(path, []byte(steady(r.Text())), 0o644))
	}
	want, err := os.ReadFile(path)
	r.must(err)
	r.must(r.Await(path+" (-update writes it anew)", func(text string) bool { return steady(text) == string(want) }))
}

func TestGoldenScreens(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {160, 50}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			r := newRig(t)
			r.width, r.height = size[0], size[1]
			r.listen().golden("empty", "")
			r.deliverMany(1)
			r.answer(401, "bad signature")
			r.deliver(`{"action":"closed"}`, hooktest.Secret+"=")
			const signed, sent = `{"action":"opened","title":"日本語"}`, "{\n\t\"action\": \"opened\",\n\t\"title\": \"日本語\"\n}"
			genuine := hooktest.GitHub("/hooks", "3", signed, hooktest.Secret)
			r.send(strings.NewReplacer(signed, sent, fmt.Sprint("Length: ", len(signed)), fmt.Sprint("Length: ", len(sent))).Replace(genuine))
			r.golden("why", "")
			r.golden("request", "\t")
			r.golden("response", "\t")
			r.golden("attempts", "\t")
			r.golden("diff", "\t"+enter+"G")
			r.golden("filter", esc+"/signature:fail")
			r.golden("help", esc+"?")
		})
	}
}

func TestHostileBytesNeverReachTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;owned\a\x1b]52;c;b3duZWQ=\a\x1b[41;5m\x1bc\u009b2J\u202egnp\x00\xff\xfe👩‍👩‍👧‍👦❤️日本語e\u0301\r\b"
	r := newRig(t).listen()
	r.answer(500, hostile)
	body := fmt.Sprintf(`{"action":"\u001b]0;owned\u0007日本語\u202e","raw":"%s"}`, strings.Repeat(hostile, 40))
	r.send(withHeader(hooktest.GitHub("/hooks", "1", body, hooktest.Secret), "X-Odd: \u009b2J\u202e\xff"))
	r.see("handler 500", `\x1b]0;owned`)
	r.press("r", "Replayed #1")
	r.press(enter+"G", "· end")
	for _, tab := range []string{"[Request]", "[Response]", "[Attempts]"} {
		r.press("\t", tab, "owned", "q quit")
		if tab == "[Request]" {
			r.press("b", "raw (b for hex)")
			r.press("b", "hex (b for pretty)")
			r.press("b", "pretty (b for raw)")
		}
	}
	r.see(" whyhook  http://" + r.door)
	for _, raw := range []string{"\x1b]0;", "\x1b]52", "\x1b[41;5m", "\x1bc", "\u009b", "\u202e", "\x00", "\xff"} {
		if strings.Contains(r.Written(), raw) {
			t.Errorf("%q reached the terminal", raw)
		}
	}
}

func TestOneEndlessLineOf25MBCanBeReadToItsEnd(t *testing.T) {
	r := newRig(t).listen()
	r.deliver("FIRST"+strings.Repeat("x", 25_000_000)+"LAST", hooktest.Secret)
	r.see("signature pass", "FIRST")
	r.press(enter+"\tG", "[Request]", "LAST", "· end")
	r.press("kk", "99%")
	r.press("bbG", "017d7840", "LAST")
	r.press("y", "too long for a terminal's clipboard")
}

func TestResizeKeepsTheURLAndTheCodeWhole(t *testing.T) {
	r := newRig(t).listen()
	r.deliver(`{}`, hooktest.Secret+"=")
	r.see("secret-padding")
	r.must(r.Resize(160, 50))
	r.see("┌─ [Why]")
	for _, size := range [][2]int{{1, 1}, {41, 12}, {20, 5}} {
		r.must(r.Resize(size[0], size[1]))
		r.press("?j\t" + enter + "/" + esc + esc + left)
	}
	r.see("needs 40x12")
	r.must(r.Resize(80, 24))
	r.see("http://"+r.door, "secret-padding", "q quit")
}

func TestColoursSuitTheBackgroundAndNoColorHasNone(t *testing.T) {
	brightness := func(c color.Color) uint8 { return color.GrayModel.Convert(c).(color.Gray).Y }
	for name, background := range map[string]color.Color{"dark": color.Black, "light": color.White, "NO_COLOR": color.Black} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if r.background = background; name == "NO_COLOR" {
				r.env = append(r.env, "NO_COLOR=yes")
			}
			r.listen().deliverMany(1)
			r.deliver(`{}`, hooktest.Secret+"=")
			r.see("▸2", "pass", "signature fail", "secret-padding")
			testenv.Eventually(t, "the colours", func() bool {
				coloured, faded := 0, 0
				r.Look(func(screen *cvt.Emulator) {
					for i := range r.width * r.height {
						if style := screen.CellAt(i%r.width, i/r.width).Style; style.Fg != nil || style.Bg != nil {
							coloured++
							if style.Fg != nil && max(brightness(style.Fg), brightness(background))-min(brightness(style.Fg), brightness(background)) < 128 {
								faded++
							}
						}
					}
				})
				return faded == 0 && (coloured == 0) == (name == "NO_COLOR")
			})
		})
	}
}

func TestTheTerminalIsRestoredAfterAnyExit(t *testing.T) {
	signal := func(s os.Signal) func(*rig) { return func(r *rig) { r.must(r.Process.Signal(s)) } }
	for name, exit := range map[string]func(*rig){
		"q":                  func(r *rig) { r.press("q") },
		"ctrl-c in a dialog": func(r *rig) { r.press("/abc" + ctrlC) },
		"SIGINT":             signal(syscall.SIGINT), "SIGTERM": signal(syscall.SIGTERM),
		"SIGHUP": signal(syscall.SIGHUP), "SIGQUIT": signal(syscall.SIGQUIT),
		"SIGTERM in the editor": func(r *rig) {
			r.press("e", "editing")
			signal(syscall.SIGTERM)(r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.script("slow", "echo editing; exec sleep 600")
			r.env = append(r.env, "EDITOR=slow")
			r.listen().deliverMany(1)
			r.see("[Why]")
			exit(r)
			r.must(r.Wait())
			testenv.Eventually(t, "the main screen, a cursor, and no mouse reports", func() (restored bool) {
				r.Look(func(screen *cvt.Emulator) { restored = !screen.IsAltScreen() && !screen.CursorHidden() })
				return restored && strings.LastIndex(r.Written(), "\x1b[?1002l") > strings.LastIndex(r.Written(), "\x1b[?1002h")
			})
			if drafts := r.leftInTemp("whyhook-edit-*"); len(drafts) > 0 {
				t.Errorf("left behind: %v", drafts)
			}
		})
	}
}
