package lab

// StartDomain starts the KDC, the Kerberos and NTLM proxies and the PAC file's
// server, unless they are up. Get knows their settings only after this.
func (l Lab) StartDomain() {
	l.Helper()
	l.script("domain")
}

// Kadmin runs one command of kadmin.local on the domain's realm, such as addprinc.
func (l Lab) Kadmin(args ...string) {
	l.Helper()
	l.script(append([]string{"kadmin"}, args...)...)
}
