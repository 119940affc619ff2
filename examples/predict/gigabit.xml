<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="gigabit" prefix="node" suffix="" radical="0-1023" speed="1Gf"
           bw="125MBps" lat="25us" bb_bw="16GBps" bb_lat="5us"/>
</platform>
