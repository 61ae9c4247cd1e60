// Command shop is the Go client and the server of the tests of calls from pods.
//
//	shop get URL...        prints a line for each, as the programs in ../clients do
//	shop grpc ADDRESS...   the same, for gRPC's health check
//	shop serve             HTTP on 8080, gRPC on 9090, and HTTPS on 8443 with the files in /tls
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

func main() {
	if os.Args[1] == "serve" {
		serve()
	}
	call := map[string]func(context.Context, string) error{"get": get, "grpc": checkHealth}[os.Args[1]]
	status := 0
	for _, target := range os.Args[2:] {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		if err := call(ctx, target); err != nil {
			fmt.Println("go", target, err)
			status = 1
		} else {
			fmt.Println("go", target, "ok")
		}
		cancel()
	}
	os.Exit(status)
}

func get(ctx context.Context, url string) error {
	client := http.DefaultClient
	if strings.Contains(url, "/readyz") {
		ca, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
		if err != nil {
			return err
		}
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca)
		client = &http.Client{Transport: transport}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func checkHealth(ctx context.Context, address string) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	return err
}

func serve() {
	// To git, this is a repository with one branch.
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%s\trefs/heads/main\n", strings.Repeat("1", 40))
	})
	http.HandleFunc("/repo.git/HEAD", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ref: refs/heads/main") })
	http.HandleFunc("/peer", func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprint(w, host)
	})
	http.HandleFunc("/hold", func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println("holding")
		<-r.Context().Done()
	})
	listener, err := net.Listen("tcp", ":9090")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { log.Fatal(server.Serve(listener)) }()
	go func() { log.Fatal(http.ListenAndServeTLS(":8443", "/tls/tls.crt", "/tls/tls.key", nil)) }()
	log.Fatal(http.ListenAndServe(":8080", nil))
}
