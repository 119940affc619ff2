<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="ethernet" prefix="node" suffix="" radical="0-1023" speed="1Gf"
           bw="1.25GBps" lat="10us" bb_bw="40GBps" bb_lat="2us"/>
</platform>
