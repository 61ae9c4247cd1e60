package negotiate_test

import (
	"fmt"
	"log"
	"os"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

// This transport logs in with the ticket that kinit left, or with the keytab
// that KRB5_CLIENT_KTNAME names. It reads neither until a proxy asks.
func ExampleNew_kerberos() {
	rules, err := proxy.Config{HTTPSProxy: "http://proxy.corp.example:8080"}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	router := proxy.NewRouter(rules)

	login, err := negotiate.New(negotiate.Options{KerberosEnv: os.Getenv})
	if err != nil {
		log.Fatal(err)
	}
	t, err := transport.New(router, transport.Options{Login: login})
	if err != nil {
		log.Fatal(err)
	}
	defer t.CloseIdleConnections()

	fmt.Println(login)
	// Output: negotiate.Login(auto)
}
