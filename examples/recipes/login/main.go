// Command login is the smallest driver: it merges a Secret into a clouds.yaml,
// and logs in to OpenStack through the proxy in the environment.
// docs/guide/driver.md walks through it.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/examples/recipes"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Print("usage: login CLOUDS_YAML SECRET_DIR CA_FILE")
		os.Exit(2)
	}
	if err := login(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func login(configFile, secretDir, caFile string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		return err
	}
	t, err := transport.New(router, transport.Options{CAFiles: []string{caFile}})
	if err != nil {
		return err
	}
	defer t.CloseIdleConnections()

	config, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	cloud := credentials.OpenStack(credentials.OpenStackOptions{Cloud: "openstack"})
	merged, err := credentials.Merge(ctx, cloud, config, credentials.Dir(secretDir))
	if err != nil {
		return err
	}
	for _, warning := range merged.Warnings() {
		log.Print(warning)
	}

	auth, _, _, err := clouds.Parse(clouds.WithCloudsYAML(bytes.NewReader(merged.Bytes())), clouds.WithCloudName("openstack"))
	if err != nil {
		return err
	}
	if _, err := recipes.OpenStack(ctx, t, auth); err != nil {
		return err
	}
	fmt.Println("logged in at", auth.IdentityEndpoint)
	return nil
}
