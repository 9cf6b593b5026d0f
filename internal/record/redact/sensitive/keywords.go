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
		concealed secure_string pat access_key_id requirepass masterauth secret_key_base storepass keypass userpass dockerconfigjson unseal sas
		seed_word recovery_word secret_answer user_pin parola heslo şifre lösenord passord salasana
		passwort kennwort contraseña contrasena senha mot_de_passe wachtwoord hasło пароль`

	// Each of these makes a secret of a "key" that follows it.
	keyOwners = `
		api access secret private priv auth signing encryption decryption master session license
		licence app application client account subscription shared ssh gpg pgp hmac aes service
		admin root deploy consumer developer functions recovery security crypto stream write role
		wallet openai anthropic gemini stripe sendgrid integration routing_integration ingest ingestion unseal
		product activation preshared webhook server tls ssl sas storage`

	// Each of these makes a secret of a "code" that follows it.
	codeOwners = `
		auth authorization access security verification recovery backup reset pin otp totp mfa 2fa
		one_time sms device secret login door gate alarm entry unlock lockbox activation user keypad disarm`

	personalKeys = `
		email e_mail mail_to phone cellphone telephone tel mobile fax msisdn whatsapp contact_number cell_number
		surname forename nickname fname lname name_first name_last
		street street_address email_address home_address postcode postal_code zip_code zipcode house_number telecom
		note memo birth birthday birth_date birth_dt birth_year birthplace dob born born_on born_at
		ssn social_security social_insurance national_id national_insurance nino nin nric bvn emirates_id tax_id tax_no tax_number
		personal_id personal_number citizen_id government_id resident_id resident_number
		resident_registration rrn id_card id_number identity_number identification_id identification_number passport driver_license
		drivers_license driver_licence drivers_licence driving_licence aadhaar cpf passport_id nhs_number
		iban card_number card_no credit_card debit_card cc_number cardholder card_holder
		card_num cc_num name_on_card account_number account_no acct_number acct_no bank_account
		routing_number sort_code bsb clabe licence_number license_number licence_no license_no dl_number license_plate plate_number
		mrn medical_record medical_record_number insurance_id insurance_number policy_number subscriber_id medicare_number
		diagnosis diagnoses symptom allergy allergies chief_complaint medical_history disability blood_type
		ni_number document_number tax_identifier taxpayer_id bday maiden sn vpa upi_id pix_key
		frequent_flyer loyalty_number salary annual_salary base_pay wage gender ethnicity race religion marital_status sexual_orientation nationality
		tin itin tfn dni nif curp pesel bsn personnummer codice_fiscale steuer_id pan_number emergency_contact next_of_kin
		geburtsdatum strasse straße anschrift fecha_nacimiento fecha_de_nacimiento date_naissance date_de_naissance data_nascimento
		apellidos sobrenome cognome achternaam voornaam nazwisko imię prenom nom_complet nombre_completo nome_completo
		direccion endereço endereco indirizzo adres telefone correo courriel фио
		telefon teléfono telefono téléphone adresse dirección vorname nachname prénom apellido
		телефон адрес имя фамилия почта`

	// Under these, 10.0.0.5 and report.zip stay.
	addressKeys = `address addr zip`

	// These hold a person's name or a thing's.
	nameKeys = `display_name user_name account_name client_name nombre nome nom naam`

	// Each of these makes personal data of a "name" that follows it.
	nameParts = `first last middle given family full maiden sur legal real preferred birth nick`

	// So does each of these, which alone holds a person, a handle or a firm.
	people = `
		person customer contact member employee patient student guest owner author
		sender recipient receiver holder buyer seller payer payee beneficiary passenger driver
		candidate applicant attendee assignee reviewer committer manager spouse mother father
		guardian doctor billing shipping from to signer signatory traveler traveller visitor physician practitioner
		clinician nurse prescriber requester requestor reporter approver organizer organiser interviewer invitee participant
		supervisor recruiter dependent insured policyholder subscriber lead prospect teacher landlord resident donor caller
		staff hire rider borrower claimant witness attorney lawyer speaker`

	partyKeys = `first last given family counterparty worker user client people profile individual creator by cc bcc with who attn assigned kunde cliente paciente`

	proseKeys = `
		html text body bodies markdown content old_string new_string old_str new_str new_source code_edit replacement transcript`

	// These say nothing of their value, which may be typed into anything.
	typedKeys = `community license licence value val v input stdin keys key answer code`

	// Random text under these is an id.
	identifierKeys = `
		id uid uuid guid file_key node_key gid sid arn urn cursor slug sku page_token next_token continuation_token sync_token pagination_token
		progress_token resume_token delta_token skip_token start_token idempotency_key idempotency_token public_key issue_key
		project_key partition_key sort_key row_key cache_key object_key dedup_key primary_key foreign_key`

	// A number under one of these is a count; anything else is a secret.
	countKeys = `seed tokens max_token num_token total_token`

	// Hex digests are kept under these.
	digestKeys = `
		sha commit commit_id hash digest etag checksum md fingerprint oid rev revision ref head tree
		blob parent base release integrity image_id container_id`

	// These end like a sensitive key and are not.
	harmlessKeys = `
		server_address listen_address bind_address contract_address memory_address base_address
		listen_addr bind_addr function_signature method_signature type_signature time_signature
		existing_secret pull_secret max_age`

	// These only give the form of a value, so the word before decides:
	// password_hash is a secret, and phone_number and Salesforce's Tax_ID__c are personal.
	formWords = `
		value val string str number num no nr hash digest hashed plain plaintext raw hex base b pem
		json data info detail list line header confirm confirmation again old new encrypted normalized formatted kana kanji c`

	// These count even at the end of a longer word, as in PGPASSWORD, and in
	// scripts that put no space between words.
	secretEndings   = `storepass keypass authtoken password passwd passphrase secret token apikey sessionid sessid 密码 密碼 密钥 口令 令牌 パスワード 暗証番号 비밀번호 암호 토큰`
	personalEndings = `姓名 电话 電話 手机 手机号 电话号码 邮箱 地址 身份证 身份证号 生日 氏名 名前 住所 電話番号 メール 生年月日 이름 성명 주소 전화 전화번호 연락처 이메일 생년월일 주민등록번호`
)

// Keys that start with one of these ask a question: has_password.
var questionWords = setOf(`is has have can should use include exclude with without show hide
	require requires need needs allow enable disable skip send return remember`)
