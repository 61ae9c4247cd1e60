// Intranet names go direct, and the rest to the main proxy or its standby.
function FindProxyForURL(url, host) {
  if (isPlainHostName(host) || dnsDomainIs(host, ".corp.example")) {
    return "DIRECT";
  }
  return "PROXY main.corp.example:8080; PROXY standby.corp.example:8080";
}
