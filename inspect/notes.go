package inspect

import (
	"fmt"
	"slices"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
	"whyhook/internal/text"
)

func onWire(code finding.Code, certainty finding.Certainty, severity finding.Severity, summary, evidence, fix string) finding.Finding {
	return finding.Finding{Code: code, Side: finding.Wire, Certainty: certainty, Severity: severity, Summary: summary, Evidence: evidence, Fix: fix}
}

func toleratedPadding(s *scheme.Scheme, secret Secret) finding.Finding {
	change := "has lost the = padding at its end"
	if strings.HasSuffix(secret.Value, "=") {
		change = "ends in = padding that " + s.Name + " does not write"
	}
	return onWire(finding.SecretPadding, finding.Proven, finding.Warning,
		fmt.Sprintf("The secret from %s %s.", secret.Label(), change),
		"It decodes to the right key, so the provider's own verifier takes it. A stricter base64 decoder, such as Python's or Go's, throws.",
		fmt.Sprintf("Store the secret exactly as %s shows it, and have the handler's decoder take it with or without padding.", s.Name))
}

func placeholderPasses(secret Secret) finding.Finding {
	return onWire(finding.SecretEmpty, finding.Proven, finding.Warning,
		fmt.Sprintf("The secret from %s is blank or the word that an unset variable leaves, and the sender signs with the same.", secret.Label()),
		"The signature verifies, and anyone could have made it.",
		"Set a real secret on both sides.")
}

func emptySecret(s *scheme.Scheme, secret Secret) finding.Finding {
	what := "is empty"
	if strings.TrimSpace(secret.Value) != "" {
		what = "is not a secret but what an unset variable leaves behind"
	}
	return onWire(finding.SecretEmpty, finding.Proven, finding.Error,
		fmt.Sprintf("The secret from %s %s.", secret.Label(), what),
		"A variable that is unset, misspelt or read before its .env file is loaded becomes an empty string, undefined or None.",
		"Set the real secret. "+whereSecretIs(s))
}

func candidatePasses(matched, usual Secret) finding.Finding {
	return onWire(finding.SecretOther, finding.Proven, finding.Warning,
		fmt.Sprintf("The request was signed with %s, not with %s.", matched.Label(), usual.Label()),
		"The signature verifies with the first and not with the second.",
		fmt.Sprintf("A handler that reads %s refuses this request: have it read %s.", usual.Name, matched.Name))
}

func whereSecretIs(s *scheme.Scheme) string {
	if s.SecretAt == "" {
		return "Copy it from the sender's settings for this very endpoint."
	}
	return fmt.Sprintf("Where to find %s's: %s.", s.Name, strings.TrimSuffix(s.SecretAt, "."))
}

func howToGiveSecret(s *scheme.Scheme) string {
	if len(s.Env) == 0 {
		return "give it with --secret-env NAME or --secret-file PATH"
	}
	return "set " + s.Env[0] + " in .env or the environment, or name its variable with --secret-env"
}

func unknownSecret(s *suspect) finding.Finding {
	kind, evidence := "secret", "No secret is configured, and no candidate was found."
	if s.Scheme.Asymmetric() {
		kind = "public key"
	}
	if count := len(s.ring.others); count > 0 {
		evidence = fmt.Sprintf("No secret is configured or set under a usual name, and no other value in sight matches (%d tried).", count)
	}
	return onWire(finding.SecretUnknown, finding.Unknown, finding.Note,
		fmt.Sprintf("The signature was not checked: whyhook does not have the %s for %s.", kind, s.Scheme.Name), evidence,
		fmt.Sprintf("To check it, %s. %s", howToGiveSecret(s.Scheme), whereSecretIs(s.Scheme)))
}

func (v *Verifier) unknownScheme(in Input) finding.Finding {
	evidence, fix := "No header matches a listed provider's.", "Give the secret with --secret-env NAME, and whyhook searches the usual HMAC recipes for one that fits."
	if count := len(v.discoverable(in)); count > 0 && !v.config.Strict {
		evidence += fmt.Sprintf(" None of the usual HMAC recipes fits any secret in sight (%d tried).", count)
		fix = "Check the secret. If it is right, describe the scheme in a file: `whyhook providers NAME` shows one to start from."
	}
	if len(in.Masked) > 0 {
		evidence += " Parts of the request were masked when it was shared."
	}
	return onWire(finding.SchemeUnknown, finding.Unknown, finding.Note, "The signature was not checked: no known scheme signs this request.", evidence, fix)
}

func discoveryNote(s *scheme.Scheme) finding.Finding {
	return onWire(finding.SchemeDiscovered, finding.Proven, finding.Note,
		"No listed provider signs this way, but a search found a recipe that reproduces the signature.",
		s.TOML(), "Save the recipe as a scheme file, with a name of your own, so that it need not be found again.")
}

func deliberateNote(s *scheme.Scheme) finding.Finding {
	return onWire(finding.DeliberateBadSignature, finding.Likely, finding.Note,
		s.Name+" sends wrong signatures on purpose, to check that a receiver refuses them.",
		"If its other deliveries pass, this is one of those tests.", "Answer it with 401.")
}

// maskingBreaks reports whether share or export changed something that the signature depends on.
func maskingBreaks(in Input, s *suspect) bool {
	return slices.ContainsFunc(in.Masked, func(masked string) bool {
		masked = strings.ToLower(masked)
		return s.claimOf(in).Algorithm.Kind == scheme.Token || strings.Contains(masked, "body") ||
			strings.Contains(masked, strings.ToLower(s.claim.Where)) ||
			s.Scheme.SignsURL() && !strings.Contains(masked, "header")
	})
}

func maskedNote(in Input) finding.Finding {
	return onWire(finding.CredentialsMasked, finding.Likely, finding.Note,
		"The signature cannot be checked: something that it depends on was masked when the request was shared.",
		"Masked: "+text.Line(strings.Join(in.Masked, "; "))+".",
		"Ask for it again with --keep-credentials, or sign it afresh with `whyhook replay --resign`.")
}

func bodyAltered(s *scheme.Scheme) finding.Finding {
	return onWire(finding.BodyAltered, finding.Proven, finding.Error,
		fmt.Sprintf("The key is right, but the body is not the one that %s signed.", s.Name),
		"The signature verifies, and what it says of the body does not hold. No known rewriting accounts for the difference.",
		"Do not trust this body. Compare it with the sender's delivery log, and find what changed it on the way.")
}

func tokenForAnotherURL(s *scheme.Scheme) finding.Finding {
	return onWire(finding.URLMismatch, finding.Proven, finding.Error,
		fmt.Sprintf("The key is right, but %s made the token for another URL than the one that it is checked against.", s.Name),
		"The token's own signature verifies, and its claim about the URL does not hold.",
		"Verify against the exact URL that is registered with the sender. Give it to whyhook with --url or --public-url.")
}
