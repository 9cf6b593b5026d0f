package sensitive

// The words that give a key its class. To add one, put it in a list, in snake
// case and in the singular. It then matches at the end of a key in any case
// and style, and the longest match wins.
const (
	secretKeys = `
		token password passwd pwd pw pass passkey passphrase passcode secret signature cookie cookie_jar
		session session_id sessid authorization authorisation auth authentication bearer jwt
		credential cred pin otp totp hotp cvv cvc cvn csc csrf xsrf hmac salt mnemonic seed_phrase
		recovery_phrase security_answer code_verifier client_assertion saml_response psk github_pat
		passwort kennwort contraseña contrasena senha mot_de_passe wachtwoord hasło пароль`

	// Each of these makes a secret of a "key" that follows it.
	keyOwners = `
		api access secret private priv auth signing encryption decryption master session license
		licence app application client account subscription shared ssh gpg pgp hmac aes service
		admin root deploy consumer developer functions recovery security crypto stream write role
		wallet openai anthropic gemini stripe sendgrid`

	// Each of these makes a secret of a "code" that follows it.
	codeOwners = `
		auth authorization access security verification recovery backup reset pin otp totp mfa 2fa
		one_time sms device secret`

	personalKeys = `
		email e_mail mail_to phone cellphone telephone tel mobile fax msisdn whatsapp contact_number cell_number
		surname forename nickname fname lname name_first name_last
		address addr street postcode postal_code zip zip_code zipcode house_number
		note memo birth birthday birth_date birth_year birthplace dob born
		ssn social_security social_insurance national_id national_insurance nino tax_id tax_number
		personal_id personal_number citizen_id government_id resident_id resident_number
		resident_registration rrn id_card id_number identity_number passport driver_license
		drivers_license driver_licence drivers_licence driving_licence aadhaar cpf passport_id nhs_number
		iban card_number card_no credit_card debit_card cc_number cardholder card_holder
		card_num cc_num name_on_card account_number account_no acct_number acct_no bank_account
		routing_number sort_code
		telefon teléfono telefono téléphone adresse dirección vorname nachname prénom apellido
		телефон адрес имя фамилия почта`

	// Each of these makes personal data of a "name" that follows it.
	people = `
		first last middle given family full maiden sur legal real display preferred birth nick
		person user customer client contact member employee patient student guest owner author
		sender recipient receiver holder buyer seller payer payee beneficiary passenger driver
		candidate applicant attendee assignee reviewer committer manager spouse mother father
		guardian doctor billing shipping from to`

	proseKeys = `html text body bodies markdown content`

	// A number under one of these is a count; anything else is a secret.
	countKeys = `tokens max_token num_token total_token`

	// Hex digests are kept under these.
	digestKeys = `
		sha commit commit_id hash digest etag checksum md fingerprint oid rev revision ref head tree
		blob parent integrity image_id container_id`

	// These end like a sensitive key and are not.
	harmlessKeys = `
		server_address listen_address bind_address contract_address memory_address base_address
		listen_addr bind_addr function_signature method_signature type_signature time_signature`

	// These only give the form of a value, so the word before decides:
	// password_hash is a secret, and phone_number is personal.
	formWords = `
		value val string str number num no nr hash digest hashed plain plaintext raw hex base b pem
		json data info detail list line header confirm confirmation again old new encrypted`

	// These count even at the end of a longer word, as in PGPASSWORD, and in
	// scripts that put no space between words.
	secretEndings   = `password passwd passphrase secret token apikey sessionid sessid 密码 密碼 密钥 口令 令牌 パスワード 暗証番号 비밀번호 암호 토큰`
	personalEndings = `姓名 电话 電話 手机 手机号 电话号码 邮箱 地址 身份证 身份证号 生日 氏名 名前 住所 電話番号 メール 生年月日 이름 성명 주소 전화 전화번호 연락처 이메일 생년월일 주민등록번호`
)

// Keys that start with one of these ask a question: has_password.
var questionWords = setOf(`is has have can should use include exclude with without show hide
	require requires need needs allow enable disable skip send return remember`)
