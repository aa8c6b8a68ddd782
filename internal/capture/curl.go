package capture

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"whyhook/internal/text"
)

// command is one call of curl, as its shell would have passed it on.
type command struct {
	args  []string // without the program's name
	stdin []byte   // nil if nothing is piped in
	item  Item     // what the comments above it say
}

func isCurl(program string) bool {
	return strings.TrimSuffix(strings.ToLower(path.Base(program)), ".exe") == "curl"
}

// isCommand reports a line that calls curl, or pipes a body to it.
func isCommand(line []byte) bool {
	line = bytes.TrimPrefix(line[:min(len(line), 100)], []byte(prompt))
	program, _, _ := strings.Cut(strings.ReplaceAll(string(line), "\t", " "), " ")
	return isCurl(program) || slices.Contains([]string{"base64", "echo", "printf", "cat"}, program)
}

func readCurl(file []byte) ([]Item, error) {
	var items []Item
	add := func(call command) error {
		if len(items) == maxItems {
			return errTooMany
		}
		item, err := call.request()
		items = append(items, item)
		return err
	}
	var err error
	if isForCmd(file) {
		err = numbered(file, eachCmdCommand(file, add))
	} else {
		err = eachShellCommand(file, add)
	}
	return items, err
}

var shortOptions = map[byte]string{
	'X': "request", 'H': "header", 'd': "data", 'u': "user", 'b': "cookie", 'A': "user-agent", 'e': "referer",
	'G': "get", 'I': "head", 'F': "form", 'T': "upload-file", 'K': "config", '0': "http1.0",
	'o': "output", 'm': "max-time", 'x': "proxy", 'w': "write-out", 'c': "cookie-jar", 'D': "dump-header",
	'E': "cert", 'U': "proxy-user", 'r': "range", 'y': "speed-time", 'Y': "speed-limit", 'C': "continue-at", 'z': "time-cond",
}

// takesValue knows the options that shape a request, and the usual others, whose value must not be taken for the URL.
func takesValue(option string) bool {
	const options = " request header data data-raw data-binary data-ascii data-urlencode json url url-query request-target" +
		" user oauth2-bearer cookie user-agent referer form form-string upload-file config" +
		" output max-time connect-timeout proxy proxy-user noproxy write-out cookie-jar dump-header cert key cacert capath" +
		" range speed-time speed-limit continue-at time-cond retry retry-delay retry-max-time resolve connect-to" +
		" max-redirs limit-rate interface unix-socket trace trace-ascii stderr ciphers tls-max "
	return strings.Contains(options, " "+option+" ")
}

// eachOption calls visit with each option's long name and value. A bare URL comes as "url".
func eachOption(args []string, visit func(option, value string) error) error {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		var option, value string
		var joined bool
		switch {
		case strings.TrimSpace(arg) == "":
			continue
		case strings.HasPrefix(arg, "--"):
			option, value, joined = strings.Cut(arg[2:], "=")
		case strings.HasPrefix(arg, "-"):
			for i := 1; i < len(arg) && !takesValue(option); i++ {
				option, value, joined = shortOptions[arg[i]], arg[i+1:], i+1 < len(arg)
				if option != "" && !takesValue(option) {
					if err := visit(option, ""); err != nil {
						return err
					}
				}
			}
		default:
			option, value, joined = "url", arg, true
		}
		if takesValue(option) && !joined {
			if len(args) == 0 {
				return fmt.Errorf("the command is cut short: --%s has no value", option)
			}
			value, args = args[0], args[1:]
		}
		if err := visit(option, value); err != nil {
			return err
		}
	}
	return nil
}

// curlCall gathers what the options say of the request.
type curlCall struct {
	draft
	stdin             []byte
	urls, data, query []string
	implied           []string        // headers that --header overrides
	settled           map[string]bool // the headers, in lower case, that are given or switched off
	inQuery, head     bool
	requestTarget     string
}

func (c command) request() (Item, error) {
	call := curlCall{Item: c.item, stdin: c.stdin, settled: make(map[string]bool)}
	if err := eachOption(c.args, call.take); err != nil {
		return Item{}, err
	}
	return call.request()
}

func (c *curlCall) take(option, value string) error {
	switch option {
	case "url":
		c.urls = append(c.urls, value)
	case "url-query":
		c.query = append(c.query, urlEncoded(value))
	case "request":
		c.method = value
	case "request-target":
		c.requestTarget = value
	case "get":
		c.inQuery = true
	case "head":
		c.head = true
	case "http1.0":
		c.proto = "HTTP/1.0"
	case "header":
		return c.takeHeader(value)
	case "user":
		c.implied = append(c.implied, basicAuth(value))
	case "oauth2-bearer":
		c.implied = append(c.implied, "Authorization: Bearer "+value)
	case "user-agent":
		c.implied = append(c.implied, "User-Agent: "+value)
	case "referer":
		c.implied = append(c.implied, "Referer: "+value)
	case "cookie":
		if strings.Contains(value, "=") {
			c.implied = append(c.implied, "Cookie: "+value)
		}
	case "data", "data-ascii", "data-binary", "data-raw", "data-urlencode", "json":
		return c.takeData(option, value)
	case "form", "form-string":
		return errors.New("--form makes up a new boundary each time, so the signed bytes are not in the command; save the raw request or a HAR")
	case "upload-file", "config":
		return readsFile(option, value)
	}
	return nil
}

func readsFile(option, name string) error {
	return fmt.Errorf("--%s reads the file %q, and whyhook opens no file that a command names; put its content in the command, or save the raw request",
		option, text.Clip(strings.TrimPrefix(name, "@"), 60))
}

func basicAuth(userinfo string) string {
	if !strings.Contains(userinfo, ":") {
		userinfo += ":"
	}
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(userinfo))
}

func (c *curlCall) takeHeader(line string) error {
	name, value, hasColon := strings.Cut(line, ":")
	c.settled[strings.ToLower(strings.Trim(name, " ;"))] = true
	switch {
	case strings.HasPrefix(line, "@"):
		return readsFile("header", line)
	case hasColon && strings.TrimSpace(value) == "":
		return nil
	case !hasColon && strings.HasSuffix(line, ";"):
		line = strings.TrimSuffix(line, ";") + ":"
	}
	return c.addLine(line)
}

func (c *curlCall) takeData(option, value string) error {
	switch at := strings.IndexAny(value, "=@"); {
	case option == "data-raw":
	case option == "data-urlencode" && at >= 0 && !strings.Contains(value, "="):
		return readsFile(option, value[at:])
	case option == "data-urlencode":
		value = urlEncoded(value)
		c.note("The command holds the form's fields but not its bytes. They were encoded again, perhaps not as the sender did.")
		c.Notes = slices.Compact(c.Notes)
	case value == "@-" && c.stdin != nil:
		if value, c.stdin = string(c.stdin), nil; option == "data" || option == "data-ascii" {
			value = strings.NewReplacer("\r", "", "\n", "").Replace(value) // As curl does.
		}
	case strings.HasPrefix(value, "@"):
		return readsFile(option, value)
	}
	if option == "json" {
		c.implied = append(c.implied, "Content-Type: application/json", "Accept: application/json")
	}
	c.data = append(c.data, value)
	return nil
}

func urlEncoded(field string) string {
	name, value, ok := strings.Cut(field, "=")
	if !ok {
		return url.QueryEscape(field)
	}
	return strings.TrimPrefix(name+"=", "=") + url.QueryEscape(value)
}

func (c *curlCall) request() (Item, error) {
	switch {
	case len(c.urls) == 0:
		return Item{}, errors.New("the command has no URL")
	case len(c.urls) > 1:
		return Item{}, errors.New("the command has more than one URL; a quote may be missing or curly, or an option unknown to whyhook takes a value")
	}
	address := c.urls[0]
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if !isWebURL(address) {
		return Item{}, errors.New("the command's URL is not http or https")
	}
	if c.inQuery {
		c.query, c.data = append(c.query, c.data...), nil
	}
	if query := strings.Join(c.query, "&"); query != "" && strings.Contains(address, "?") {
		address += "&" + query
	} else if query != "" {
		address += "?" + query
	}
	if userinfo, _ := url.PathUnescape(c.setURL(address)); userinfo != "" && strings.Trim(userinfo, "*") != "" {
		c.implied = append(c.implied, basicAuth(userinfo))
	}
	if c.requestTarget != "" {
		c.target, c.URL = c.requestTarget, ""
	}
	if c.head {
		c.method = cmp.Or(c.method, http.MethodHead)
	}
	if c.data != nil {
		c.method = cmp.Or(c.method, http.MethodPost)
		c.implied = append(c.implied, "Content-Type: application/x-www-form-urlencoded")
	}
	for _, line := range c.implied {
		if name, _, _ := strings.Cut(line, ":"); !c.settled[strings.ToLower(name)] {
			c.settled[strings.ToLower(name)] = true
			if err := c.addLine(line); err != nil {
				return Item{}, err
			}
		}
	}
	body := []byte(strings.Join(c.data, "&"))
	c.Hand = bytes.Contains(body, []byte("\n"))
	return c.withSavedBody(body)
}
