package sensitive

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

const (
	digits   = "0123456789"
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	base16   = digits + "abcdef"
	base62   = digits + capitals + "abcdefghijklmnopqrstuvwxyz"
)

func mask(text string) string {
	var f Finder
	return string(Replace(nil, []byte(text), f.Find([]byte(text), Neutral)))
}

func random(r *rand.Rand, alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func TestPatterns(t *testing.T) {
	basic := base64.StdEncoding.EncodeToString([]byte("kim:pear"))
	pem := func(edge string) string { return "-----" + edge + " EC PRIVATE" + " KEY-----" }
	for text, want := range map[string]string{
		"to kim.ito+x@mail.example.co.uk.":          "to [email].",
		"'o'neil@example.org', <b@example.org>":     "'[email]', <[email]>",
		"请联系kim@example.org谢谢":                      "请联系[email]谢谢",
		"пишите иван@пример.рф сюда":                "пишите [email] сюда",
		"jörg@bücher.example, 田中@例え.jp":             "[email], [email]",
		"kim＠example．org":                           "[email]",
		"ki\u200bm@exam\u200bple.org":               "[email]",
		"/u?to=kim%40example.org&n=2":               "/u?to=[email]&n=2",
		`got kim\u0040example.org\nok`:              `got [email]\nok`,
		"db://app:p@ss/w0rd@h/x":                    "db://app:[secret]@h/x",
		"redis://:pear@cache.example:6379":          "redis://:[secret]@cache.example:6379",
		"app:pear@tcp(db:3306)/shop":                "app:[secret]@tcp(db:3306)/shop",
		"/a?page=2&access_token=a%26b&x=1":          "/a?page=2&access_token=[secret]&x=1",
		"/a?X-Amz-Signature=ab12&sig=abcd1234":      "/a?X-Amz-Signature=[secret]&sig=[secret]",
		"/a?key=pear12":                             "/a?key=[secret]",
		"/go?next=%2Fa%3Ftoken%3Dpear":              "/go?next=%2Fa%3Ftoken%3D[secret]",
		"Server=h;Password=p&a,r;Db=x":              "Server=h;Password=[secret];Db=x",
		"PGPASSWORD='pear tree' psql":               "PGPASSWORD='[secret]' psql",
		"password: pear, user: 7":                   "password: [secret], user: 7",
		"Invalid API key: pear-1180":                "Invalid API key: [secret]",
		"my password is pear1180 ok":                "my password is [secret] ok",
		"bad token pear1180 sent":                   "bad token [secret] sent",
		"acme_live_" + "x7Kp2mQ9vL4nR8tZ3wYb":       "acme_[secret]",
		"密码：pear1180":                               "密码：[secret]",
		"bad {'pin': 12, 'first_name': 'Kim Ito'}":  "bad {'pin': [secret], 'first_name': '[redacted]'}",
		"<Password>pear tree</Password>":            "<Password>[secret]</Password>",
		"run --api-key pear --token=x --port 80":    "run --api-key [secret] --token=[secret] --port 80",
		"curl -u kim:pear /x":                       "curl -u kim:[secret] /x",
		"curl -u sk" + "_live_0123456789:x /x":      "curl -u [secret]:[secret] /x",
		"-H 'Authorization: Token pear' /x":         "-H 'Authorization: [secret]' /x",
		"Cookie: a=1; b=2\nHost: h":                 "Cookie: [secret]\nHost: h",
		"sent bearer pear-1180.":                    "sent bearer [secret].",
		"sent Basic " + basic:                       "sent Basic [secret]",
		"a " + pem("BEGIN") + "\nab\n" + pem("END"): "a [secret]",
		pem("BEGIN") + "\nab cd":                    "[secret]",
		"eyJ" + "hbGciOiJub25lIn0.e30.ab ok":        "[secret] ok",

		"mysql -uroot -ppear db":                     "mysql -uroot -p[secret] db",
		"/usr/bin/mysqldump -p'a b' db":              "/usr/bin/mysqldump -p'[secret]' db",
		"sshpass -p pear ssh -p 22 h":                "sshpass -p [secret] ssh -p 22 h",
		"docker login r.example -p pear":             "docker login r.example -p [secret]",
		"mysql -h db.example -ppear":                 "mysql -h db.example -p[secret]",
		"redis-cli -a pear; ls -a src":               "redis-cli -a [secret]; ls -a src",
		"USER a IDENTIFIED BY 'pear'":                "USER a IDENTIFIED BY '[secret]'",
		"ROLE a PASSWORD 'pear tree';":               "ROLE a PASSWORD '[secret]';",
		"acme_" + "x7Kp2mQ9vL4nR8tZ3wYbx7Kp2mQ9vL4n": "acme_[secret]",

		"4111 1111 1111 1111 12/29":    "[card] 12/29",
		"no 7 5555-5555-5555-4444.":    "no 7 [card].",
		"3782 822463 10005":            "[card]",
		"卡号４１１１１１１１１１１１１１１１。":          "卡号[card]。",
		"1,4111111111111111,2":         "1,[card],2",
		"078-05-1120; ssn 078051120":   "[id]; ssn [id]",
		"번호 900101-1234567입니다":         "번호 [id]입니다",
		"11010519491231002X":           "[id]",
		"+44 20 7946 0958, 2 times":    "[phone], 2 times",
		"(202) 555-0188 x12":           "[phone]",
		"202-555-0188 202.555.0199":    "[phone] [phone]",
		"+1 (202) 555-0188":            "[phone]",
		"연락처 010-5550-1234 입니다":        "연락처 [phone] 입니다",
		"电话13800138000":                "电话[phone]",
		"هاتف ٠٥٠١٢٣٤٥٦٧":              "هاتف [phone]",
		"Tel. 030/5550123":             "Tel. [phone]",
		"tel:+12025550188":             "tel:[phone]",
		"ring me on 5550 1234 at noon": "ring me on [phone] at noon",
		"call me at 2025550188":        "call me at [phone]",
		"06\u00a012\u00a034 56 78":     "[phone]",
	} {
		if got := mask(text); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestIBANOfEveryCountry(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for country := range strings.FieldsSeq(ibanCountries) {
		account := random(r, digits+capitals, 4) + random(r, digits, decimal([]byte(country[2:]))-8)
		var asNumber strings.Builder
		for _, c := range account + country[:2] + "00" {
			fmt.Fprint(&asNumber, strings.IndexRune(digits+capitals, c))
		}
		n, _ := new(big.Int).SetString(asNumber.String(), 10)
		check := 98 - n.Mod(n, big.NewInt(97)).Int64()
		iban := fmt.Sprintf("%s%02d%s", country[:2], check, account)
		spaced := iban[:4]
		for i := 4; i < len(iban); i += 4 {
			spaced += " " + iban[i:min(len(iban), i+4)]
		}
		for _, text := range []string{iban, spaced, strings.ToLower(iban), strings.ReplaceAll(spaced, " ", "\u00a0")} {
			if got := mask("pay " + text + " now"); got != "pay [iban] now" {
				t.Errorf("%s: got %q", text, got)
			}
		}
		if wrong := fmt.Sprintf("%s%02d%s", country[:2], check+1, account); mask(wrong) != wrong {
			t.Errorf("%s has a wrong checksum and was masked", wrong)
		}
	}
}

// The formats are written out here, apart from the tables: %b is base62, %u
// base62 with - and _, %s base64, %h hex, %d digits, and %c capitals or %l
// small letters with digits.
var vendorFormats = strings.Fields(`
	ghp_%36b gho_%36b ghs_%36b github_pat_%22b_%59b glpat-%20u glrt-%20u sk-%48b sk-%32h sk-proj-%90u sk-ant-api03-%93uAA
	sk-or-v1-%64h sk_live_%24b rk_test_%24b whsec_%32b xoxb-%12d-%12d-%24b xoxp-%12d-%12d-%12d-%32h xapp-1-%11c-%13d-%64h
	AKIA%16c ASIA%16c LTAI%20b AIza%35u ya29.%80u GOCSPX-%28u SG.%22u.%43u SK%32h key-%32h %32h-us12 npm_%36b
	pypi-AgEIcHlwaS5vcmc%60u rubygems_%48h dop_v1_%64h shpat_%32h sq0atp-%22u hf_%34b r8_%37b gsk_%52b xai-%80b pplx-%48b
	dapi%32h lin_api_%40b secret_%43b ntn_%46b figd_%40u PMAK-%24h-%34h dp.pt.%43b hvs.%24b glsa_%32b_%8h glc_%32s
	NRAK-%27c sbp_%40h pul-%40h dckr_pat_%27u ATATT3%180u= tskey-auth-%12b-%32b re_%8b_%24b %10d:AA%33u pat%14b.%64h
	%14b.atlasv1.%64b AGE-SECRET-KEY-1%58c EAA%90b xkeysib-%64h-%16b sntrys_%80s M%23b.%6u.%27u %3b8Q~%34u %40s %40u %86s== %64h
	A3T%17c AGPA%16c p8e-%32b pubkey-%32h %32h-%8h-%8h s.%24b glimt-%25u live_%35h ls__%32h ddapp_%34b aio_%28b oy2%43l %40l
	APP_USR-%16d-%6d-%32h-%9d access-sandbox-%8h-%4h-%4h-%4h-%12h tr_prod_%20b zpka_%32h_%8h rpa_%46c
	xaat-%8h-%4h-%4h-%4h-%12h PMAT-%26c SWMTKN-1-%50l-%25l cio%32b
	hooks.slack.com/services/T%8c/B%8c/%24b`)

func fill(r *rand.Rand, format string) string {
	alphabets := map[byte]string{'b': base62, 'u': base62 + "-_", 's': base62 + "+/", 'h': base16, 'd': digits, 'c': capitals + digits, 'l': strings.ToLower(capitals) + digits}
	parts := strings.Split(format, "%")
	key := parts[0]
	for _, part := range parts[1:] {
		n := skip([]byte(part), 0, digit)
		key += random(r, alphabets[part[n]], decimal([]byte(part[:n]))) + part[n+1:]
	}
	return key
}

func TestVendorKeys(t *testing.T) {
	const samples, mostMissed = 500, 5 // random text can spell words
	r := rand.New(rand.NewPCG(3, 4))
	total := 0
	for _, format := range vendorFormats {
		missed, example := 0, ""
		for range samples {
			if got := mask("use " + fill(r, format) + " here"); strings.Replace(got, "hooks.slack.com/services/", "", 1) != "use [secret] here" {
				missed, example = missed+1, got
			}
		}
		if total += missed; missed > mostMissed {
			t.Errorf("%s: missed %d of %d, as in %q", format, missed, samples, example)
		}
	}
	t.Logf("%d formats: missed %d of %d keys", len(vendorFormats), total, samples*len(vendorFormats))
}

func TestKeys(t *testing.T) {
	for class, keys := range map[Class]string{
		Credential: `apiKey API_KEY x-api-key APIKey apikeys accessToken access_token_2 PGPASSWORD db.pass Set-Cookie
			session_id JSESSIONID password_hash passwordConfirmation client_secret privateKeyPem aws_secret_access_key
			Proxy-Authorization credentials passphrase PIN otp cvv2 2fa_code Ocp-Apim-Subscription-Key 用户密码 Пароль`,
		Tokens: `max_tokens maxOutputTokens refresh_tokens`,
		Prose:  `html text oldText request_body markdown content contents bodies`,
		Personal: `firstName LASTNAME customer_name e-mail emails email_address phoneNumber
			notes date_of_birth birthDate national_id ssn passport_no card_number 이름`,
		Digest: `sha head_sha sha256 commit commit_id content_hash digest ETag md5`,
		Neutral: `token_count keyword file_name hostname content_type monkey context
			textual spin compass footnote session_count number line_number name_space status`,
		Name:       `name Names displayName username`,
		Address:    `addresses address_line_1`,
		Party:      `author assignees created_by`,
		Typed:      `key value`,
		Identifier: `sort_key public_key address_id email_id next_page_token`,
	} {
		for key := range strings.FieldsSeq(keys) {
			if got := Classify([]byte(key)); got != class {
				t.Errorf("%s: got class %d, want %d", key, got, class)
			}
		}
	}
}
