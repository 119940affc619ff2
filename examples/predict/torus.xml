<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="torus" topology="TORUS" topo_parameters="8,8,8" prefix="node" suffix=""
           radical="0-511" speed="1Gf" bw="5GBps" lat="0.5us"/>
</platform>
