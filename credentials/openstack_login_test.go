package credentials_test

import (
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/wayout/wayout/credentials"
)

func ExampleReadOpenStackLogin() {
	config := []byte(`
clouds:
  openstack:
    region_name: two
    interface: internalURL
    auth: {auth_url: "https://keystone.example.com/v3/", user_id: u, password: 0123, trust_id: t}
`)
	login, err := credentials.ReadOpenStackLogin(config, credentials.OpenStackOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(login)
	fmt.Println(login.Request.Reveal())
	// Output:
	// {https://keystone.example.com/v3 [hidden] two internal}
	// {"auth":{"identity":{"methods":["password"],"password":{"user":{"id":"u","password":"0123"}}},"scope":{"OS-TRUST:trust":{"id":"t"}}}}
}

func TestReadOpenStackLoginRefusesWithoutQuoting(t *testing.T) {
	const conf = "[Global]\nauth-url = https://keystone.test/v3\n"
	for _, tt := range []struct{ config, cloud, want string }{
		{"", "", "no auth URL"},
		{conf, "", "merge the Secret"},
		{conf + "password = \"hunter2", "", "line 3"},
		{conf + "token = hunter2", "", "look for token"},
		{conf + "use-clouds = true", "", "use-clouds"},
		{"clouds: hunter2", "", "mappings"},
		{"clouds: {a: {}, b: {}}", "", "name the one to use"},
		{"clouds: {a: {}, b: {}}", "c", `no cloud named "c"`},
	} {
		_, err := credentials.ReadOpenStackLogin([]byte(tt.config), credentials.OpenStackOptions{Cloud: tt.cloud})
		var refused *credentials.ConfigError
		if !errors.As(err, &refused) || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want a ConfigError with %q and no secret", tt.config, err, tt.want)
		}
	}
}
