package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

// maskedText masks the text of a file that a tool read.
func maskedText(t *testing.T, text string, level Level) string {
	t.Helper()
	var result struct{ Content []struct{ Text string } }
	if err := json.Unmarshal(Mask(textResult(text), level), &result); err != nil {
		t.Fatal(err)
	}
	return result.Content[0].Text
}

func TestMaskLeavesSourceCodeUnchanged(t *testing.T) {
	digest := strings.Repeat("aB3xQ9/EAAk7Zp+", 6)
	for _, text := range []string{
		"token = lexer.next_token()", "api_key: ${MY_API_KEY}", "API_KEY=$OTHER_KEY", "password: '{{ vault_db_password }}'",
		"connect(user=user, password=password, token=self.token2)", "  password: string;\n  secret: Uint8Array\n", "session := auth.New(r)",
		`const TOKEN_KEY = "auth_token"`, `if token == "(" {`, `fetch(u, {credentials: "same-origin"})`, `url = "/a?token=" + t + "&n=1"`,
		`headers["Authorization"] = f"Bearer {token}"`, `PASSWORD = os.environ["DB_PASSWORD"]`, "postgres://app:${PW}@db/x", "db://user:password@host",
		`if pem.startswith("-----BEGIN PRIVATE` + ` KEY-----"):` + "\n    load(pem)", "export OPENAI_API_KEY=sk" + "-proj-xxxxxxxxxxxxxxxx",
		"email = user.email\nphone=phone", "run --token $TOKEN --password <password>", "h1:" + digest, "url(data:image/png;base64," + digest + ")",
		"commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "SIGNATURE = 0x08074b50", "secret_file: /run/secrets/db", "Grace Hopper wrote this",
		`'password' => 'hashed',`, `password: '/^(?=.*\d).{8,}$/'`, `Token: "#f8f8f2",`, `secret: "rgb(1, 2, 3)"`, `"0;token" => "0"`, `jsonwebtoken = "9"`,
		"require_auth=scram-sha-256", `auth = "oauth2"`, `signature: "sha256"`, `signature = "transfer(address,uint256)"`, `pin = "PA5"`, "secret: bytes32",
		`$fname = "$confdir/$file";`, `'item-text' => "{pard li60}",`,
		`{"name": "Shop Front", "dependencies": {"cookie": "^0.7.2", "js-tokens": "4.0.0"}, "scripts": {"auth": "node auth.js"}}`,
		`{"packages": {"node_modules/cookie": {"version": "0.7.2", "integrity": "sha512-` + digest + `", "license": "MIT"}}}`,
		`{"properties": {"password": {"type": "string", "minLength": 12}, "email": {"type": "string", "format": "email"}}}`,
		`{"password": "Enter your password", "email": "Email address"}`,
		`{"next_page_token": "Cg4IARDo", "nextToken": "` + digest + `", "cursor": "ey` + `JpZCI6MTIzNDU2Nzg5fQ"}`,
	} {
		if got := maskedText(t, text, All); got != text {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}

func TestMaskHidesTheSecretsOfAFile(t *testing.T) {
	body := strings.Repeat("aB3xQ9", 11)
	for _, text := range []string{
		"PORT=80\nDB_PASSWORD=«marigold»\n", "export API_TOKEN=«x7Kp2mQ9vL4n»", `password = "«pear-1180»"`, "db:\n  password: «hunter2»\n",
		"aws_secret_access_key = «x7Kp2mQ9vL4nR8t/Z3wYbx7Kp2mQ9vL4n»", "postgres://app:«pear1180»@db/x", "key = '«gh" + "p_x7Kp2mQ9vL4nR8tZ3wYb»'",
		"Authorization: Bearer «x7Kp2mQ9vL4n»", "- name: DB_PASSWORD\n  value: «pear-1180»\n", "kind: Secret\ndata:\n  smtp: «cGVhcg==»\n",
		"«-----BEGIN PRIVATE" + " KEY-----\n" + body + "\n-----END PRIVATE" + " KEY-----»\n", "<password>«marigold»</password>",
		`{"db": {"password": "«admin»"}, "secrets": {"smtp": "«Plum-4471»"}}`, `{"kind": "Secret", "data": {"smtp": "«cGVhcg==»"}}`,
		`{"columns": ["id", "password"], "rows": [[1, "«marigold»"]]}`, "spring.datasource.password=«marigold»", "mysql -p«pear-1180» shop",
		`password = "«#4a1b2c»"`, `password = "«shaun256»"`, `password = "«pear(1180)»"`,
	} {
		plain, want := labelled(text, "[secret]")
		if got := maskedText(t, plain, Secrets); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMaskKeepsFormatsInStructuredContent(t *testing.T) {
	got := Mask([]byte(`{"structuredContent":{"to":"kim@example.org","dob":"1984-03-09","session_id":"3f0e8a52-6c1d-4b7e-9a35-0d2c7e1f4b68",`+
		`"link":"https://example.org/a?token=x7Kp2mQ9vL4n"}}`), All)
	want := `{"structuredContent":{"to":"redacted@redacted.invalid","dob":"0001-01-01","session_id":"00000000-0000-0000-0000-000000000000",` +
		`"link":"https://example.org/a?token=%5Bsecret%5D"}}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestMaskKnowsResourcesPromptsAndCompletions(t *testing.T) {
	key := "gh" + "p_x7Kp2mQ9vL4nR8tZ3wYb"
	for _, result := range []string{
		`{"contents":[{"uri":"mail://kim@example.org","text":"use «K»"},{"uri":"a:b","blob":"K"}],"nextCursor":"K"}`,
		`{"description":"«K»","messages":[{"role":"user","content":{"type":"text","text":"«K»"}},{"role":"user","content":{"type":"image","data":"K"}},` +
			`{"role":"user","content":{"type":"resource","resource":{"uri":"a:b","blob":"K"}}}]}`,
		`{"completion":{"values":["main","«K»"],"total":2,"hasMore":false}}`,
	} {
		plain, want := labelled(strings.ReplaceAll(result, "K", key), "[secret]")
		if got := string(Mask([]byte(plain), All)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
