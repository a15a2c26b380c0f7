// The protocols that people filter on in Wireshark. One that tq lacks must not be taken for a slip of the pen.
#include "lang/errors/names.h"

namespace tq {

bool is_known_elsewhere(std::string_view protocol) {
  static constexpr std::string_view kNames =
      " 6lowpan aarp afp afs ah ajp13 amqp aodv aoe babel bacapp bacnet bittorrent browser btatt bthci_acl btl2cap btle"
      " bvlc can capwap carp cflow cgmp cip cldap clnp coap cops cotp cql cups data dccp dec_dna diameter dicom dnp3"
      " dtp dvmrp eap eapol ecat eigrp enip erspan fc fcoe finger fix ftp_data giop git glbp goose gopher grpc gsm_a"
      " gsm_map gtpv2 h225 h245 h248 h263 h264 h265 h323 hartip hl7 http2 http3 iax2 icap icp icq iec60870_104 imap imf"
      " ipp ipx irc iscsi isis isl isup jabber json kafka kpasswd l2tp ldp lisp llmnr lmp loop lpd m2ua m3ua macsec "
      "mdns"
      " megaco memcache mgcp mip mipv6 mms mongo mount mpeg msdp msrp nbap nbdgm nbss ncp ndmp netbios netflow nfs ngap"
      " nhrp nntp nvme ocsp olsr opcua openflow openflow_v4 openvpn pagp pcp pfcp pim pn_dcp pn_io pn_rt pop portmap"
      " pptp ptp q931 ranap redis resp rip ripng rlogin rmi rpc rsh rsvp rsync rtmpt rtps rtpevent rtsp s1ap s7comm sap"
      " sccp sflow skinny slarp smpp socks spdy srt srtp srvloc sv t38 tacacs tacplus tcap tds telnet teredo thrift tns"
      " tpkt tzsp udld udt usb usbhid vnc vtp wccp websocket whois wol wsp x11 x25 x2ap xdmcp xml xmpp zbee_nwk "
      "zigbee ";
  return kNames.find(" " + std::string(protocol) + " ") != kNames.npos;
}

}  // namespace tq
