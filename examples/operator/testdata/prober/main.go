// Prober stands in for Kubernetes' external-provisioner, which the lab lacks.
// Like it, it calls the driver's Probe over the shared socket.
package main

import (
	"bytes"
	"context"
	"log"
	"net"
	"net/http"
	"time"
)

func main() {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", "/csi/csi.sock") }
	client := &http.Client{Transport: &http.Transport{Protocols: &protocols, DialContext: dial}}
	emptyMessage := make([]byte, 5)
	for range time.Tick(time.Second) {
		response, err := client.Post("http://csi/csi.v1.Identity/Probe", "application/grpc", bytes.NewReader(emptyMessage))
		if err != nil {
			log.Print(err)
			continue
		}
		response.Body.Close()
	}
}
