<?xml version="1.0" encoding="utf-8"?>
<labels xmlns="http://mulan.sourceforge.net/labels">
  <label name="sea"/>
  <label name="sand"/>
  <label name="snow"/>
</labels>
