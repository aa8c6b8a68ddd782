package inspect

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"whyhook/inspect/finding"
)

// sizedDelivery has a JSON body of about that size.
func sizedDelivery(slug string, size int) delivery {
	r := rand.New(rand.NewPCG(1, 2))
	return senderOf(slug).delivery(randomBytes(r), randomJSON(r, size/135-1))
}

// crowdedEnv has the secret under its usual name, among 50 other values.
func crowdedEnv(secret string) []Secret {
	secrets := []Secret{{Name: "STRIPE_WEBHOOK_SECRET", Value: secret, Origin: ".env"}}
	for i := range 50 {
		secrets = append(secrets, Secret{Name: fmt.Sprint("SETTING_", i), Value: fmt.Sprint("some-unrelated-value-", i), Origin: ".env"})
	}
	return secrets
}

func BenchmarkVerify(b *testing.B) {
	for _, size := range []int{1 << 10, 16 << 10} {
		d := sizedDelivery("stripe", size)
		for verdict, secret := range map[finding.Verdict]string{finding.Pass: d.secret, finding.Fail: "whsec_another"} {
			b.Run(fmt.Sprintf("%s/%dKB", verdict, size>>10), func(b *testing.B) {
				v, in := newVerifier(b, Config{Secrets: crowdedEnv(secret)}), d.input(b)
				b.ReportAllocs()
				for b.Loop() {
					if v.Verify(in).Verdict != verdict {
						b.Fatal("wrong verdict")
					}
				}
			})
		}
	}
}

func BenchmarkExhaustedSearch(b *testing.B) {
	for _, c := range []struct {
		slug string
		size int
	}{{"stripe", 1 << 10}, {"stripe", 10 << 10}, {"svix", 10 << 10}, {"github", 10 << 10}, {"paystack", 10 << 10}, {"telnyx", 10 << 10}, {"stripe", 1 << 20}} {
		b.Run(fmt.Sprintf("%s/%dKB", c.slug, c.size>>10), func(b *testing.B) {
			d := sizedDelivery(c.slug, c.size)
			other := d.sender.secret(randomBytes(rand.New(rand.NewPCG(3, 4))))
			v, in := newVerifier(b, Config{Secrets: configured(other)}), d.input(b)
			b.ReportAllocs()
			var result Result
			for b.Loop() {
				result = v.Explain(b.Context(), in)
			}
			var tries, cut float64
			_, _ = fmt.Sscanf(result.Findings[0].Evidence, "Tried %g", &tries)
			if strings.Contains(result.Findings[0].Evidence, "cut short") {
				cut = 1
			}
			b.ReportMetric(tries, "tries")
			b.ReportMetric(cut, "cut-short")
		})
	}
}
