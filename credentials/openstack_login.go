package credentials

import cc "github.com/wayout/wayout/internal/cloudconfig"

// An OpenStackLogin is how a config logs in to Keystone, and where it then looks
// in the catalogue.
type OpenStackLogin struct {
	AuthURL   string // ends in /v3, or has no version
	Request   Secret // the JSON body to post to v3/auth/tokens, scope included
	Region    string // empty for any
	Interface string // public, internal or admin
}

// ReadOpenStackLogin reads a cloud.conf or a clouds.yaml that holds its
// credentials, as a merged one does. Package verify reads a config with the same
// code, so a program that sends this login sends the one that was checked.
//
// It reads a login by password, with or without a trust, or by application
// credential, and no TLS settings. Its errors are of type [*ConfigError].
func ReadOpenStackLogin(config []byte, options OpenStackOptions) (OpenStackLogin, error) {
	login, problem := cc.ParseKeystoneLogin(config, options.Cloud)
	if problem != nil && problem.Unsupported {
		return OpenStackLogin{}, &ConfigError{Reason: "it logs in by neither a password nor an application credential of its own; " +
			"look for token, auth_type, cloud or use-clouds"}
	}
	if problem != nil {
		return OpenStackLogin{}, &ConfigError{Reason: problem.Problem + "; " + problem.Fix}
	}
	request := NewSecret(string(login.TokenRequest(login.Scope)))
	return OpenStackLogin{AuthURL: login.URL.String(), Request: request, Region: login.Region, Interface: login.EndpointType}, nil
}
