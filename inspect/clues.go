package inspect

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/mistake/rewrite"
)

// clues are what the request and the secret suggest when recomputing proves nothing.
func (e *enquiry) clues(s *suspect) (findings []finding.Finding) {
	likely := func(code finding.Code, summary, evidence, fix string) {
		findings = append(findings, onWire(code, finding.Likely, finding.Warning, summary, evidence, fix))
	}
	if summary, evidence := e.secretClue(s); summary != "" {
		likely(finding.SecretOther, summary, evidence, whereSecretIs(s.Scheme))
	}
	for _, secret := range s.ring.trusted {
		const notAlone, fix = "Taking that off does not make the signature match, so it is not the only fault.", "Store the value alone."
		spaced, quoted := mistake.IsUntidy(secret.Value)
		if spaced && secret.isKeyPair() {
			continue // A PEM file ends in a newline.
		}
		if spaced && !hasCode(findings, finding.SecretWhitespace) {
			likely(finding.SecretWhitespace, "The secret from "+secret.Label()+" has white space around it.", notAlone, fix)
		}
		if quoted && !hasCode(findings, finding.SecretQuoted) {
			likely(finding.SecretQuoted, "The secret from "+secret.Label()+" has quotes around it.", notAlone, fix)
		}
	}
	const fixInTransit = "Find what handles the body between the sender and whyhook, and have it pass the bytes through untouched."
	body, request := e.in.Request.Body(), e.in.Request
	_, undecodable := request.Decoded()
	switch {
	case !s.Scheme.SignsBody():
	case len(body) == 0 && request.Method == http.MethodPost, slices.Contains([]string{"[object Object]", "undefined", "Array", "None"}, string(body)),
		rewrite.ReadPythonValue(string(body)) != nil:
		likely(finding.BodyNotRaw, "The body seems to have been replaced on the way.", "It is empty, or what a parsed object prints as.", fixInTransit)
	case undecodable != nil && gjson.ValidBytes(body):
		likely(finding.BodyCompressed, "The body seems to have been decompressed after it was signed.", "It has a Content-Encoding, and yet it is plain JSON.", fixInTransit)
	case bytes.Contains(body, []byte("\ufffd")):
		likely(finding.BodyCharset, "The body seems to have been read in the wrong character set on the way.", "It holds U+FFFD, which stands for bytes that were lost.", fixInTransit)
	}
	if s.Scheme.SignsURL() && e.in.URLGuessed {
		likely(finding.URLMismatch, s.Scheme.Name+" signs the public URL, and whyhook had to guess it.", "The guess came from the Host header, which a tunnel or a proxy often changes.",
			"Give the URL that is registered with the sender, with --url or --public-url.")
	}
	if !s.recomputable() {
		return findings
	}
	readings := readDigests(s.claim.Signatures, s.claim.Encoding)
	if first := readings[0]; first.encoding.Encode(first.sum) != s.claim.Encoding.Encode(first.sum) {
		likely(finding.DigestFormat, fmt.Sprintf("The digest is not written as %s writes it.", s.Scheme.Name),
			fmt.Sprintf("It is in %s, not %s.", first.encoding, s.claim.Encoding), "Have the sender write it in "+string(s.claim.Encoding)+".")
	}
	if !digestGoal(readings, &s.claim).possible(s.claim.Algorithm) {
		likely(finding.DigestAlgorithm, fmt.Sprintf("The digest is not of the size that %s gives.", s.claim.Algorithm),
			fmt.Sprintf("It has %d bytes, not %d.", len(readings[0].sum), s.claim.Algorithm.Hash.Size()), "Have the sender use "+s.claim.Algorithm.String()+".")
	}
	return findings
}

// credentialKinds are prefixes of credentials that get taken for a webhook's secret.
var credentialKinds = []struct {
	providers []string
	prefixes  []string
	kind      string
}{
	{[]string{"stripe", "clerk", "svix"}, []string{"sk_", "rk_", "pk_"}, "an API key"},
	{[]string{"stripe"}, []string{"we_"}, "the endpoint's id"},
	{[]string{"github"}, []string{"ghp_", "gho_", "ghs_", "github_pat_"}, "an access token"},
	{[]string{"gitlab", "gitlab-signing"}, []string{"glpat-"}, "an access token"},
	{[]string{"slack"}, []string{"xoxb-", "xoxp-", "xapp-"}, "an API token"},
	{[]string{"shopify"}, []string{"shpat_", "shpca_", "shppa_"}, "an API access token"},
	{[]string{"twilio"}, []string{"AC", "SK"}, "an account's or API key's SID"},
	{[]string{"openai", "anthropic", "standard-webhooks"}, []string{"sk-"}, "an API key"},
	{[]string{"resend", "svix"}, []string{"re_"}, "an API key"},
	{[]string{"paddle"}, []string{"pdl_live_", "pdl_sdbx_", "ntfset_"}, "an API key or the destination's id"},
	{[]string{"razorpay"}, []string{"rzp_"}, "an API key's id"},
	{[]string{"linear"}, []string{"lin_api_"}, "an API key"},
	{[]string{"paystack"}, []string{"pk_"}, "the public key"},
}

// secretClue looks for a sign that the sender holds another secret than whyhook does.
func (e *enquiry) secretClue(s *suspect) (summary, evidence string) {
	for _, secret := range s.ring.trusted {
		for _, known := range credentialKinds {
			at := slices.IndexFunc(known.prefixes, func(prefix string) bool { return strings.HasPrefix(secret.Value, prefix) })
			if at >= 0 && slices.Contains(known.providers, s.Scheme.Slug) {
				return fmt.Sprintf("The secret from %s looks like %s, not the secret that %s signs webhooks with.", secret.Label(), known.kind, s.Scheme.Name),
					fmt.Sprintf("It starts with %s.", known.prefixes[at])
			}
		}
	}
	switch request := e.in.Request; s.Scheme.Slug {
	case "stripe":
		return stripeClue(request.Header.Get("Host"), request.Readable(), s.ring.trusted[0].Secret)
	case "shopify":
		if request.Header.Get("X-Shopify-Test") == "true" {
			return "A test notification from Shopify's admin is signed with the store's own key, not with an app's secret.",
				"X-Shopify-Test is true. That key is shown under Settings, Notifications, Webhooks."
		}
	case "twilio":
		sent := func(field rewrite.FormField) bool { return field.Name == "AccountSid" }
		form := rewrite.ParseForm(request.Body())
		for _, own := range e.config.Secrets {
			if at := slices.IndexFunc(form, sent); at >= 0 && strings.HasSuffix(own.Name, "ACCOUNT_SID") && own.Value != form[at].Value {
				return "The request comes from another Twilio account, which signs with its own auth token.",
					"Its AccountSid is not the one in " + own.Label() + ". Each subaccount has its own token."
			}
		}
	}
	return "", ""
}

func stripeClue(host string, body []byte, secret Secret) (summary, evidence string) {
	const cliSecretLength = len("whsec_") + 64
	fromCLI := strings.HasPrefix(host, "localhost") || strings.HasPrefix(host, "127.0.0.1")
	name, live := strings.ToUpper(secret.Name), gjson.GetBytes(body, "livemode")
	switch {
	case fromCLI && len(secret.Value) != cliSecretLength:
		return "The request seems to come from `stripe listen`, which signs with a secret of its own and not with the dashboard's.",
			"It was sent to a local address, and the secret is not as long as those that the Stripe CLI prints. `stripe listen --print-secret` shows that one."
	case !fromCLI && len(secret.Value) == cliSecretLength:
		return fmt.Sprintf("The secret from %s looks like the Stripe CLI's, and the request seems to come from an endpoint in the dashboard.", secret.Label()),
			"It is as long as those that `stripe listen` prints, and the request was sent to a public address."
	case live.Type == gjson.True && !strings.Contains(name, "LIVE"):
		return "This event is from live mode, whose endpoints have other secrets than those of test mode.", "Its livemode is true."
	case live.Type == gjson.False && (strings.Contains(name, "LIVE") || strings.Contains(name, "PROD")):
		return fmt.Sprintf("This event is from test mode, and %s seems to be the secret for live mode.", secret.Label()), "Its livemode is false."
	case gjson.GetBytes(body, "account").Exists():
		return "This event is for a connected account, and a Connect endpoint has a secret of its own.", "It has an account field."
	}
	return "", ""
}
