package oauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/decklog/decklog/internal/upstream"
)

// proofKey is the P-256 key that tokens are bound to by DPoP (RFC 9449). It is
// empty unless the server takes no bearer tokens.
type proofKey []byte

func newProofKey() proofKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // neither can fail on this curve
	raw, _ := key.Bytes()
	return raw
}

// prove returns the proof for one request, or "" if there is no key. A request to an issuer has no token.
func (k proofKey) prove(method string, target *url.URL, token, nonce string) string {
	if len(k) == 0 {
		return ""
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), k)
	if err != nil {
		return ""
	}
	claims := struct {
		ID     string `json:"jti"`
		Method string `json:"htm"`
		Target string `json:"htu"`
		Issued int64  `json:"iat"`
		Token  string `json:"ath,omitempty"`
		Nonce  string `json:"nonce,omitempty"`
	}{ID: rand.Text(), Method: method, Target: origin(target) + target.EscapedPath(), Issued: time.Now().Unix(), Nonce: nonce}
	if token != "" {
		digest := sha256.Sum256([]byte(token))
		claims.Token = base64.RawURLEncoding.EncodeToString(digest[:])
	}
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, (&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt")) // nor can these
	proof, _ := jwt.Signed(signer).Claims(claims).Serialize()
	return proof
}

// proving adds a proof to each request to an issuer, and keeps the nonce that the issuer asks for.
type proving struct {
	transport
	key   proofKey
	nonce string
}

func (p *proving) RoundTrip(r *http.Request) (*http.Response, error) {
	if proof := p.key.prove(r.Method, r.URL, "", p.nonce); proof != "" {
		r = r.Clone(r.Context())
		r.Header.Set("DPoP", proof)
	}
	response, err := p.transport.RoundTrip(r)
	if err == nil {
		p.nonce = response.Header.Get(upstream.HeaderNonce)
	}
	return response, err
}
