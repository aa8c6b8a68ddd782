package mistake

import (
	"cmp"
	"strings"

	"whyhook/inspect/finding"
)

// Finding words the mistake as a proven error on that side, with no evidence
// yet. provider is the scheme's name, and secret the label of the secret held.
func (m *Mistake) Finding(side finding.Side, provider, secret string) finding.Finding {
	usual := usualFixes[m.Code]
	summary, fix := "Your handler "+m.does+".", cmp.Or(m.codeFix, usual.handler)
	if side == finding.Wire {
		summary, fix = cmp.Or(m.wire, "The sender "+m.does+"."), cmp.Or(m.wireFix, usual.wire)
	}
	names := strings.NewReplacer("{provider}", provider, "{secret}", secret)
	return finding.Finding{
		Code: m.Code, Side: side, Certainty: finding.Proven, Severity: finding.Error,
		Summary: names.Replace(summary), Fix: names.Replace(fix),
	}
}

const (
	fixHeldSecret = "Copy the secret again, exactly as {provider} shows it, into {secret}. A handler that reads the same value fails in the same way."
	fixSentSecret = "Set the secret again on the sender's side, exactly as you hold it. If you wrote the sender, `whyhook providers` shows how the key is made."
	fixInTransit  = "Something between the sender and whyhook (a proxy, a gateway, a forwarding service or the tool that saved the request) changed the body. Have it pass the bytes through untouched. If you wrote the sender, sign the very bytes that it sends."
	fixSender     = "Have the sender sign as {provider} does. `whyhook providers` shows the rule, and `whyhook send` makes a correct request."
	fixRawBody    = "Verify the raw bytes of the body, before anything parses or decodes them, and parse only afterwards."
)

var usualFixes = map[finding.Code]struct{ wire, handler string }{
	finding.SecretWhitespace:  {fixHeldSecret, "Remove it where the secret is stored (`echo` adds a newline; `printf %s` does not), or trim the secret when you load it."},
	finding.SecretQuoted:      {fixHeldSecret, "Store the value alone. `docker run --env-file` and most hosting dashboards keep quotes and comments as part of it."},
	finding.SecretPadding:     {fixHeldSecret, "Use the secret exactly as {provider} shows it. Splitting a NAME=value line on every = loses the final ones."},
	finding.SecretPrefix:      {fixHeldSecret, "Give the secret to {provider}'s library exactly as it is shown, or make the key as `whyhook providers` describes."},
	finding.SecretEncoding:    {fixSentSecret, "Make the key from the secret as {provider} does. `whyhook providers` shows the rule."},
	finding.SecretOther:       {"Use the secret that matches, here and in your handler.", "Have the handler read {secret}, and restart it."},
	finding.SecretEmpty:       {"Set the secret on the sender's side: its variable is empty or unset there.", "The handler's variable is empty or unset when it is read. Check its name, load the .env file before reading it, and refuse to start without it."},
	finding.BodyReserialized:  {fixInTransit, fixRawBody},
	finding.BodyFormReencoded: {fixInTransit, fixRawBody},
	finding.BodyWhitespace:    {fixInTransit, "Hash the body exactly as it arrives: read it whole as bytes, not by lines, and do not trim it."},
	finding.BodyCharset:       {fixInTransit, "Hash the body as bytes. Where it must be a string, read and write it as UTF-8."},
	finding.BodyNotRaw:        {fixInTransit, fixRawBody},
	finding.BodyCompressed:    {"The sender and whatever compresses the body disagree on which bytes are signed. Turn compression off on the way, or verify the other form.", "Verify the form of the body that was signed, before any middleware inflates or compresses it."},
	finding.URLMismatch:       {"Verify against the exact URL that is registered with {provider}. Give it to whyhook with --url or --public-url, and to your handler as configuration.", "Verify against the exact public URL that is registered with {provider}: keep it in configuration, or trust the X-Forwarded-Proto and X-Forwarded-Host of your proxy."},
	finding.DigestFormat:      {fixSender, "Write the digest as {provider} does, prefix included, before you compare it. `whyhook providers` shows the format."},
	finding.DigestAlgorithm:   {fixSender, "Use {provider}'s algorithm, with the secret as the key. `whyhook providers` names it."},
	finding.SignedContent:     {fixSender, "Build the signed content exactly as {provider} does, with the values from the request. `whyhook providers` shows it."},
	finding.TimestampUnit:     {"Have the sender write the timestamp in {provider}'s unit.", "Convert one side before comparing: Date.now() and currentTimeMillis() count milliseconds; time() and time.time() count seconds."},
	finding.ClockSkew:         {"Set the sender's clock by NTP.", "Compare the timestamp with UTC epoch time (time.time(), not utcnow().timestamp()), and check the clock of the machine or container."},
}
