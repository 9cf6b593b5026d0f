package audit

import (
	"strings"
	"testing"
)

// FuzzAuditorsFiles holds that no other export, checkpoint or key passes for the true ones.
func FuzzAuditorsFiles(f *testing.F) {
	key, m := testKey(f, "k"), chainOf(intents(1, 3)...)
	public := must(PublicKeyOf(key, "default"))
	signed := string(must(m.trail().Checkpoint(f.Context(), key)))
	checkpoint := must(public.ReadCheckpoint(strings.NewReader(signed)))
	var export strings.Builder
	if err := m.trail().Export(f.Context(), &export); err != nil {
		f.Fatal(err)
	}
	f.Add(export.String())
	f.Add(signed)
	f.Add(public.String())
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := public.ReadCheckpoint(strings.NewReader(text)); err == nil && *c != *checkpoint {
			t.Fatalf("the checkpoint %+v passes", c)
		}
		if p, err := ReadPublicKey(strings.NewReader(text)); err == nil && p.verifier.KeyHash() != public.verifier.KeyHash() {
			if _, err := p.ReadCheckpoint(strings.NewReader(signed)); err == nil {
				t.Fatalf("the key %s passes", p)
			}
		}
		if report, err := VerifyExport(t.Context(), strings.NewReader(text), "", checkpoint); err == nil && report.Fault == nil {
			for line := range strings.Lines(export.String()) {
				if !strings.Contains(text, strings.TrimSpace(line)) {
					t.Fatalf("it passes without %s", line)
				}
			}
		}
	})
}
