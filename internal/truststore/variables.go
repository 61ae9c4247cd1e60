package truststore

// A Variable is one that tells some programs which PEM bundle to trust.
type Variable struct {
	Name    string
	Readers string // the programs that read it, for messages

	// Optional marks a variable whose readers fall back to one of the others.
	// It need not be set, but where a user has set it, it outranks those.
	Optional bool
}

// Variables are those that name a PEM bundle. Java reads [JavaOptions] in their
// place, and a wget that is built on GnuTLS, as Debian's is, reads [WgetSetting].
var Variables = []Variable{
	{Name: "SSL_CERT_FILE", Readers: "Go, Python, Ruby and other users of OpenSSL"},
	{Name: "CURL_CA_BUNDLE", Readers: "curl"},
	{Name: "REQUESTS_CA_BUNDLE", Readers: "requests, pip and botocore"},
	{Name: "GIT_SSL_CAINFO", Readers: "git"},
	{Name: "NODE_EXTRA_CA_CERTS", Readers: "Node and npm"},
	{Name: "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", Readers: "gRPC outside Go"},
	{Name: "HTTPLIB2_CA_CERTS", Readers: "httplib2"},
	{Name: "PIP_CERT", Readers: "pip", Optional: true},
	{Name: "npm_config_cafile", Readers: "npm", Optional: true},
	{Name: "NPM_CONFIG_CAFILE", Readers: "npm", Optional: true},
	// The Go SDK refuses to start if this is set and the program has an HTTP client of its own.
	{Name: "AWS_CA_BUNDLE", Readers: "the AWS SDKs", Optional: true},
}

// JavaOptions returns the options that make a JVM trust the [JavaFile] at path.
// They are words, which the caller quotes as it must.
func JavaOptions(path string) []string {
	return []string{"-Djavax.net.ssl.trustStore=" + path, "-Djavax.net.ssl.trustStoreType=PKCS12"}
}

// WgetSetting returns the line of a wgetrc that makes wget trust the [PEMFile]
// at path. The variable WGETRC names the file that holds it.
func WgetSetting(path string) string { return "ca_certificate = " + path + "\n" }
