package redact

// Line masks the secrets in a line that a program has printed for a person. Only
// what is beyond doubt goes, so that a link or a code to sign in with still works.
func Line(line []byte) []byte {
	m := newMasker(Secrets, true)
	defer m.release()
	if masked, changed := m.text(line, spot{}); changed {
		return masked
	}
	return line
}
