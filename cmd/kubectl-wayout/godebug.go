// A company's CA may have a negative serial number, and servers send it in their chains.
//go:debug x509negativeserial=1

package main
