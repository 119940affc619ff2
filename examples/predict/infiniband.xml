<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="infiniband" prefix="node" suffix="" radical="0-1023" speed="1Gf"
           bw="12.5GBps" lat="0.6us"/>
</platform>
