package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"whyhook/internal/session"
	"whyhook/tui"
	"whyhook/web"
)

// viewFlags choose how a long-running command shows the record.
type viewFlags struct {
	web   string
	plain bool
}

func (f *viewFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.web, "web", "", "the web page's and API's `HOST:PORT`, or off (default 127.0.0.1:4546)")
	cmd.Flags().BoolVar(&f.plain, "plain", false, "print lines, even on a terminal")
}

// views are the TUI and the web page of a long-running command.
type views struct {
	app     *app
	session *session.Session
	flags   viewFlags
	tui     bool
	web     *web.Server // nil if it is off
}

func (a *app) wantsTUI(flags viewFlags) bool {
	return !a.json && !flags.plain && isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb"
}

// newViews opens the session that they show.
func (a *app) newViews(flags viewFlags) (v *views, err error) {
	v = &views{app: a, flags: flags, tui: a.wantsTUI(flags)}
	a.notify = func(string) {} // The TUI shows the notice in the status.
	if !v.tui {
		notices := make(chan string, 64)
		a.notify = func(message string) {
			select {
			case notices <- message:
			default: // Nobody reads them, and deliveries must not wait.
			}
		}
		go func() {
			for message := range notices {
				a.say("whyhook: %s", message)
			}
		}()
	}
	v.session, err = a.open(true)
	return v, err
}

func (v *views) bindWeb() error {
	if v.flags.web == "off" {
		return nil
	}
	listener, err := session.BindWeb(v.flags.web)
	if err == nil {
		v.web = web.New(v.session, listener)
	}
	return err
}

func (v *views) serveWeb(ctx context.Context) error {
	if v.web == nil {
		return nil
	}
	return v.web.Serve(ctx)
}

func (v *views) runTUI(ctx context.Context) error {
	_, root, err := project()
	if err != nil {
		return err
	}
	options := tui.Options{Session: v.session, WatchPaths: []string{root}}
	if v.web != nil {
		options.WebLink = v.web.Link
	}
	return tui.Run(ctx, options)
}

// ready is the first line of a long-running command's JSON.
type ready struct {
	Type  string `json:"type"`
	URL   string `json:"url,omitempty"`
	Web   string `json:"web,omitempty"`
	Token string `json:"token,omitempty"`
}

// greet says where the command can be reached, when there is no TUI to show it.
func (v *views) greet() error {
	a, status := v.app, v.session.Status()
	if a.json {
		line := ready{Type: "ready", URL: status.URL}
		if v.web != nil {
			line.Web, line.Token = v.web.URL(), v.web.Token()
		}
		defer a.flush()
		return printJSON(a, line)
	}
	if status.Listening {
		a.say("Give your provider  %s", status.ProviderURL())
	}
	if status.Target != "" {
		a.say("Forwarding to       %s", status.Target)
	}
	if v.web != nil {
		a.say("Web page            %s", v.web.Link(0))
	}
	if status.Listening && !v.session.KnowsSecret("") {
		a.say("No signing secret is in sight. Put it in .env, or name it with --secret-env.")
	}
	return nil
}
