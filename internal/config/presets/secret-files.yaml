# No reading of .env files, private keys and cloud credentials. .env.example is fine.
rules:
  - name: secret-files
    when: >-
      paths.exists(p, p.read && p.names.exists(n,
        n.matches(r"(?i)(^|/)[.]env(rc)?([-_.*~][^/]*)?$|[.]env$|(^|/)[.]dev[.]vars$") &&
          !n.matches(r"(?i)(example|sample|template|defaults|schema)[^/]*$|[.](dist|tpl|tmpl|[cm]?[jt]s|md)$")))
    deny: Do not read files of secret variables. Read .env.example for their names, or ask the user.
  - name: secret-files/keys
    when: >-
      paths.exists(p, p.read && p.names.exists(n,
        n.matches(r"(?i)(^|/)([.]ssh|[.]gnupg|ssl/private)(/|$)|(^|/)(id_(rsa|dsa|ecdsa|ed25519)[\w*-]*([.](bak|old))?|ssh_host_\w+_key)$|[.](pem|key|p8|p12|pfx|ppk|jks|keystore)$") &&
          !n.matches(r"(?i)[.]pub$|(^|[-_./])pub(lic)?[-_.]?(key)?[.](pem|key)$|[.]ssh/(config|known_hosts|authorized_keys)[^/]*$|/ssl/certs/|(^|[-_./])(ca|(ca)?cert(ificate)?s?|crt|csr|(full)?chain|bundle)[.]pem$")))
    deny: Do not read private keys. Ask the user for what you need.
  - name: secret-files/credentials
    when: >-
      paths.exists(p, p.read && p.names.exists(n,
        n.matches(r"(?i)(^|/)([.]aws(/credentials[^/]*|/(sso|cli)/.*|/…)?|[.]azure(/.*(token|principal).*|/…)?|[.]config/gcloud(/.*(credential|token).*|/…)?|[.]kube(/config|/…)?|[.]docker/config[.]json|gh/hosts[.]yml)$") ||
        n.matches(r"(?i)(^|/)([._]netrc|[.](pgpass|git-credentials|pypirc|vault-token|s3cfg|boto)|kubeconfig|([\w.-]*[-_.])?(credentials([.]tfrc)?|service[-_]?account([-_]?key)?|client_secret[\w.-]*)[.]json)$") ||
        n.matches(r"(?i)(^|/)([.](cargo|gem)/credentials[^/]*|[.]codex/auth[.]json|[.]my[.]cnf|[.]databrickscfg|rclone[.]conf|doctl/config[.]yaml|proc/[^/]+/environ|run/secrets/.+)$") ||
        n.matches(r"(?i)(firebase-adminsdk[^/]*|oauth_creds|(^|[-_./])(gcp|sa)[-_]key)[.]json$") ||
        n.endsWith("/.npmrc") && !p.in_project))
    deny: Do not read stored credentials. Ask the user for what you need.
